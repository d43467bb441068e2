// Usage: history SCENARIO [COUNT]. Tests find the lines that they expect by the comments on them.
import Glibc

final class Connection {
  var requests: Int

  init() {
    requests = 0
  }
}

final class Bystander {
  var value = 0
}

struct Table {
  var rows: [Int]
  var name: Int
}

struct Failure: Error {
  var codes = (1, 2, 3, 4)
}

nonisolated(unsafe) var current: Connection?
nonisolated(unsafe) var bystander: Bystander?
nonisolated(unsafe) var kept: [Connection] = []
nonisolated(unsafe) var errors: [any Error] = []
nonisolated(unsafe) weak var watched: Connection?
nonisolated(unsafe) var context: UnsafeMutableRawPointer?
nonisolated(unsafe) var turns = 0
nonisolated(unsafe) let elder = Connection()

@inline(never) func accept() -> Connection {
  let connection = Connection()  // accept
  turns += 1
  return connection
}

@inline(never) func adopt(_ connection: Connection) {
  current = connection  // adopt
  turns += 2
}

@inline(never) func drop() {
  current = nil  // drop
  turns += 3
}

@inline(never) func submit(_ connection: Connection) {
  context = Unmanaged.passRetained(connection).toOpaque()  // submit
  turns += 4
}

@inline(never) func complete() {
  Unmanaged<Connection>.fromOpaque(context!).release()  // complete
  turns += 5
}

@inline(never) func register(_ connection: Connection) {
  turns += 6
  context = Unmanaged.passRetained(connection).toOpaque()  // register
}

/// The extra retain is nearer to a release than the retain that the release gives back.
@inline(never) func close(_ connection: Connection, leaking: Bool) {
  if leaking { register(connection) }
  drop()
}

@inline(never) func serve(_ connection: Connection, leaking: Bool, forgetting: Bool = false) {
  adopt(connection)
  submit(connection)
  if !forgetting { complete() }
  close(connection, leaking: leaking)
  connection.requests += 1
}

@inline(never) func descend(_ depth: Int, _ connection: Connection) {
  if depth == 0 { register(connection) } else { descend(depth - 1, connection) }
  turns += 7
}

@inline(never) func fail() throws {
  throw Failure()  // fail
}

@inline(never) @_optimize(none) func look(at table: Table) -> Int {
  var copy = table  // copy
  copy.name += 1
  return copy.name
}

/// Eight threads copy one table. Two of them also share another, and each has one of its own.
@inline(never) func share(_ count: Int) {
  let common = Table(rows: Array(0..<count), name: 1)
  let paired = Table(rows: Array(0..<count + 1), name: 2)
  withUnsafePointer(to: (common, paired)) { tables in
    let threads = (0..<8).map { number in
      Thread {
        let own = Table(rows: Array(0..<count + 2), name: 3)
        for _ in 0..<count { _ = look(at: tables.pointee.0) }
        for _ in 0..<(number < 2 ? count : 0) { _ = look(at: tables.pointee.1) }
        for _ in 0..<(number == 0 ? 10 * count : 1) { _ = look(at: own) }
      }
    }
    for thread in threads { thread.join() }
  }
  escape((common, paired))
}

@inline(never) func touch(_ bystander: Bystander) {
  bystander.value += 1
  turns += bystander.value
}

@inline(never) func makeBystander() {
  bystander = Bystander()
  turns += 8
}

@inline(never) func run(_ scenario: String, _ count: Int) {
  switch scenario {
  case "balanced":
    for _ in 0..<count { serve(accept(), leaking: false) }
  case "leak":
    for turn in 0..<count { serve(accept(), leaking: turn == count / 2) }
  case "all-leak":
    for _ in 0..<count { register(accept()) }
  case "forget":
    for turn in 0..<count { serve(accept(), leaking: false, forgetting: turn == count / 2) }
  case "elder":
    for turn in 0..<count { serve(elder, leaking: turn == count / 2) }
  case "keep":
    for turn in 0..<count {
      let connection = accept()
      serve(connection, leaking: turn == count / 2)
      if turn % 10 == 1 { kept.append(connection) }  // keep
    }
  case "weak":
    let connection = accept()
    watched = connection
    serve(connection, leaking: true)
    turns += watched?.requests ?? 0
  case "deep":
    descend(count, accept())
  case "errors":
    for turn in 0..<count {
      do { try fail() } catch { if turn == 0 { errors.append(error) } }
    }
  case "stack":
    for _ in 0..<count { touch(Bystander()) }
  case "share":
    share(count)
  case "timed-pairs":
    let connection = accept()
    timeOnDemand(units: 2 * count) {
      for _ in 0..<count {
        submit(connection)
        complete()
      }
    }
  case "timed-serving":
    timeOnDemand(units: count) { for _ in 0..<count { serve(accept(), leaking: false) } }
  case "timed-lives":
    timeOnDemand(units: count) { for _ in 0..<count { makeBystander() } }
  default: fatalError("no scenario \(scenario)")
  }
}

escape(elder)
pause("ready")
run(CommandLine.arguments[1], CommandLine.arguments.dropFirst(2).first.flatMap { Int($0) } ?? 3000)
pause("done")
_exit(0)
