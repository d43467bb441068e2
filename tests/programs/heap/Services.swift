// Programs as they are met in the field, and big heaps.

import Dispatch
import Glibc

final class Handler { var timer: Timer? }

final class Timer {
  var handler: Handler?
  weak var weakHandler: Handler?
  unowned var unownedHandler: Handler?
}

var handlers: [Handler] = []

func makeRings(count: Int, strength: String) {
  for _ in 0..<count {
    let (handler, timer) = (Handler(), Timer())
    handler.timer = timer
    switch strength {
    case "weak": timer.weakHandler = handler
    case "unowned": timer.unownedHandler = handler
    default: timer.handler = handler
    }
    if timer.handler == nil { handlers.append(handler) }
    escape(handler)
  }
}

/// As code does that has stored a reference and is yet to retain it, or that has only left a trace.
func pointToARing(busy: Bool) {
  func makeRing() -> UInt {
    let (handler, timer) = (Handler(), Timer())
    (handler.timer, timer.handler) = (timer, handler)
    return UInt(bitPattern: Unmanaged.passUnretained(handler).toOpaque())
  }
  let ring = makeRing()
  print("pointing")
  fflush(nil)
  while true {
    escape(ring)
    if !busy { sleep(3600) }
  }
}

final class Entry {
  var next: Entry?
  var other: Entry?
  var number = 0
}

var survivors: [Entry] = []

func freeAllButTen() {
  let all = (0..<100_000).map { _ in Entry() }
  escape(all)
  survivors = stride(from: 0, to: all.count, by: all.count / 10).map { all[$0] }
}

final class Listener: Base, @unchecked Sendable {}

var cache: [Int: Entry] = [:]

func grow(by count: Int) {
  for _ in 0..<count {
    let stream = endlessStream()
    cache[cache.count] = Entry()
    Task.detached { await listen(to: stream, holding: Listener()) }
    parked.wait()
  }
}

/// Makes cycles and takes them apart again, so that none is ever unreachable.
func churn(seed: UInt64) {
  var random = Seeded(state: seed)
  var ring: [Vertex] = []
  while true {
    let vertex = Vertex()
    _ = connect(vertex, to: vertex, way: Int.random(in: 0..<12, using: &random), turn: ring.count)
    ring.append(vertex)
    guard ring.count > 500 else { continue }
    let old = ring.remove(at: Int.random(in: 0..<ring.count, using: &random))
    (old.plain, old.nested, old.any, old.delegate) = (nil, Outer(), 0, nil)
    (old.choice, old.either, old.array, old.table, old.set) = (nil, .left(0), [], [:], [])
    escape(old)
  }
}

var head: Entry?

func makeList(count: Int) {
  for number in 0..<count {
    let entry = Entry()
    (entry.next, entry.number) = (head, number)
    head = entry
  }
}

/// A tree in which each entry also refers to a random earlier one, with a hundred leaked rings.
func makeTangle(count: Int) {
  var random = Seeded(state: 1)
  survivors.reserveCapacity(count)
  for number in 0..<count {
    let entry = Entry()
    entry.number = number
    if number > 0 {
      entry.next = survivors[number / 2]
      entry.other = survivors[Int.random(in: 0..<number, using: &random)]
    }
    survivors.append(entry)
  }
  makeRings(count: 100, strength: "strong")
}

var entriesByName: [String: Entry] = [:]

/// Three objects for each key: its characters, an entry, and another that the entry holds.
func makeDictionary(count: Int) {
  for number in 0..<count {
    let entry = Entry()
    entry.next = Entry()
    entriesByName["too long to be stored inline \(number)"] = entry
  }
}

func now() -> Double { Double(DispatchTime.now().uptimeNanoseconds) / 1e6 }

/// For each line of input, prints the longest that a thread has been kept from running, in ms.
func reportPauses() {
  let longest = UnsafeMutablePointer<Double>.allocate(capacity: 1)
  longest.pointee = 0
  _ = Thread {
    var last = now()
    while usleep(200) >= -1 {
      let time = now()
      longest.pointee = max(longest.pointee, time - last)
      last = time
    }
  }
  while readLine() != nil {
    usleep(2000)
    say("\(longest.pointee)")
    longest.pointee = 0
  }
}
