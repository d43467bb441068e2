// Known allocations, copies and leaks. A test finds each line by the comment at its end.
import Foundation

let rounds = 1000

struct Frame { var stream = 0, flags = 0, length = 0, offset = 0, padding = 0 }
struct Failure: Error { var code: Int }
final class Session { var peer: Session? }

var sessions: [Session] = []

@inline(never) @_optimize(none) func erase<T>(_ value: T) -> Any { value }
@inline(never) func fail(_ code: Int) throws {
  throw Failure(code: code)  // error
}

@inline(never) func allocate() {
  sessions.reserveCapacity(rounds)
  for i in 0..<rounds {
    let session = Session()  // object
    if i % 4 == 0 { sessions.append(session) } else { escape(session) }
    escape(erase(Frame(length: i)))  // box
    try? fail(i)
    escape(UnsafeMutablePointer<Frame>.allocate(capacity: 1))  // pointer
  }
}

@inline(never) func leak() {
  for _ in 0..<7 {
    let session = Session()  // cycle
    session.peer = session
    escape(session)
  }
  for _ in 0..<3 {
    let session = Session()  // other cycle
    session.peer = session
    escape(session)
  }
  for _ in 0..<20 {
    escape(UnsafeMutablePointer<Frame>.allocate(capacity: 9))  // lost block
  }
}

final class Queue {
  enum State {
    case stopped
    case running([Int])
  }
  var state = State.running(Array(0..<CommandLine.argc - 1).map(Int.init))

  @inline(never) func submit(_ item: Int) {
    guard case .running(var items) = state else { return }
    items.append(item)  // enum
    state = .running(items)
  }
}

struct Pixels {
  final class Storage {
    let count: Int
    let values: UnsafeMutablePointer<Int32>

    @inline(never) init(count: Int) {
      self.count = count
      values = .allocate(capacity: count)
      values.initialize(repeating: 0, count: count)
    }
    deinit { values.deallocate() }

    @inline(never) func copy() -> Storage {
      let copy = Storage(count: count)
      copy.values.update(from: values, count: count)
      return copy
    }
  }

  var storage = Storage(count: 500)

  @inline(never) mutating func brighten() {
    if !isKnownUniquelyReferenced(&storage) { storage = storage.copy() }  // own buffer
    storage.values[0] += 1
  }
}

/// Changes the value `rounds` times, each time while a copy of it is alive.
@inline(never) @_optimize(none) func whileShared<T>(_ value: T, _ change: (inout T) -> Void) {
  for _ in 0..<rounds {
    var copy = value
    change(&copy)
    escape(copy)
    escape(value)
  }
}

@inline(never) func touch(_ numbers: inout [Int16]) {
  numbers[0] = 1
}

@inline(never) func copy() {
  let queue = Queue()
  for i in 0..<rounds { queue.submit(i) }

  let numbers = Array(0..<100)
  let table = Dictionary(uniqueKeysWithValues: numbers.map { ($0, Int32($0)) })
  let text = String(repeating: "a", count: 300)
  whileShared(numbers) { $0[0] = 1 }  // array
  whileShared(numbers[..<10]) { $0[0] = 1 }  // slice
  whileShared(table) { $0[1] = 2 }  // dictionary
  whileShared(Set(numbers)) { $0.remove(1) }  // set
  whileShared(text) { $0.append("b") }  // string
  whileShared(Data(count: 4000)) { $0[0] = 1 }  // data
  whileShared(Data(count: 4000)[..<700]) { $0[1] = 2 }  // data slice
  whileShared(Pixels()) { $0.brighten() }

  // None of these copies.
  whileShared(numbers) { $0.removeAll(keepingCapacity: true) }
  whileShared(table) { $0.removeAll(keepingCapacity: true) }
  whileShared(text) {
    $0.removeAll(keepingCapacity: true)
    escape(String(repeating: "c", count: 300))
  }
  var grown = (array: [Int](), table: [Int: Int](), text: "", data: Data(), pixels: Pixels())
  for i in 0..<rounds {
    grown.array.append(i)
    grown.table[i] = i
    grown.text.append("d")
    grown.data.append(1)
    grown.pixels.brighten()
  }
  escape(grown)
}

@inline(never) func often(_ numbers: [Int16]) {
  var copy = numbers
  touch(&copy)
  escape(numbers)
}

@inline(never) func seldom(_ numbers: [Int16]) {
  var copy = numbers
  touch(&copy)
  escape(numbers)
  escape(copy)
}

/// The same small copy, too often for a stack each, under two callers.
@inline(never) func copyOften() {
  let numbers = [Int16](repeating: 0, count: 8)
  for i in 0..<400_000 {
    if i % 4 == 0 { seldom(numbers) } else { often(numbers) }
  }
}

if CommandLine.arguments[1] == "leak-twice" { leak() }
pause("ready")
switch CommandLine.arguments[1] {
case "allocate": allocate()
case "leak", "leak-twice": leak()
case "copy": copy()
default: copyOften()
}
pause("done")
