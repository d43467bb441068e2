// What looks like a leak and is none. Most of these are held by a manual retain alone, so that a
// pointer taken for a reference would explain the whole count and close a cycle.

import Dispatch
import Glibc
import Synchronization

struct Borrowed { unowned let object: AnyObject }

var sharedBlock: (@convention(block) () -> Void)?

enum Kept {
  final class Weak { weak var link: Weak? }
  final class WeakExistential: Delegate {
    weak var link: (any Delegate)?
    var after = 7
  }
  final class Unowned { unowned var link: Unowned? }
  final class Unsafe { unowned(unsafe) var link: Unsafe? }
  final class Manual { var link: Unmanaged<Manual>? }
  final class UnownedInStruct { var link: Borrowed? }
  final class UnownedInAny { var link: Any = 0 }
  final class WeakCapture { var link: (() -> Void)? }
  final class UnownedCapture { var link: (() -> Void)? }
  final class Integer { var link = 0 }
  final class Identifier { var link: [ObjectIdentifier: UnsafeRawPointer] = [:] }
  final class IntegerCase { var link = TagByte.number(0) }
  final class StaleAny { var link: Any = 0 }
  final class StaleArray { var link: [StaleArray] = [] }
  final class StaleDictionary { var link: [Int: StaleDictionary] = [:] }
  final class StaleOptional { var link: (AnyObject, AnyObject)? }
  final class StaleEnum { var link = Either<Int8, (Int, AnyObject)>.left(0) }
  final class StaleOptionalEnum { var link: Either<Int8, (Int, AnyObject)>? }
  final class UnownedInMutex { let link = Mutex<Borrowed?>(nil) }

  final class ByGlobal: Base {}
  final class ByStatic: Base { static var shared: ByStatic? }
  final class ByStack: Base {}
  final class ByTask: Base, @unchecked Sendable {}
  final class ByChildTask: Base, @unchecked Sendable {}
  final class ByQueue: Base, @unchecked Sendable {}
  final class ByQueuedItem: Base, @unchecked Sendable {}
  final class BySharedBlock { var link: (@convention(block) () -> Void)? }
  final class ByRetain: Base {}
  final class ByMalloc: Base {}
  final class ByPayload: Base {}
  final class WithSideTable: Base {}
}

enum Color { case red, green }

final class Values {
  var flag = true
  var small: Int8 = -5
  var count = 1_234_567
  var ratio = 0.25
  var maybe: UInt16? = 65535
  var inline = "short"
  var literal = "a literal of more than fifteen bytes"
  var long = String(repeating: "secret ", count: 1000)
  var numbers = (1...3).map { Int32($0 * 1111) }
  var byName = ["alice": Identity()]
  var byNumber = [-42: Identity()]
  var byCase = [Color.green: Identity()]
  var list = [Identity(), Identity()]
  var color = Color.green
  var state = OnePayload.done
  var outcome = Result<Void, any Error>.success(())
  var noNumber: Int?
  var noObject: Identity?
  var outer = Outer()
  weak var neverSet: Identity?
  weak var gone: Identity?
}

var global: Kept.ByGlobal?
var payload = SpareBits.nothing
var sideTabled: Kept.WithSideTable?
weak var observer: Kept.WithSideTable?
var values: Values?
var decoys: [(Any.Type, Int)] = []
var openStreams: [AsyncStream<Int>.Continuation] = []
let parked = DispatchSemaphore(value: 0)

final class NeverMade {}

@inline(never) @_optimize(none) func keep<Object: AnyObject>(
  _ object: Object, _ tie: (Object) -> Void
) {
  tie(object)
  _ = pinned(object)
}

@inline(never) @_optimize(none) func cycle<Object: Base>(_ object: Object) -> Object {
  object.link = object
  return object
}

/// Generic code writes only the bytes that the new value needs.
@inline(never) @_optimize(none) func empty<Value>(_ optional: inout Value?) { optional = nil }
@inline(never) @_optimize(none) func turnLeft<Left, Right>(
  _ either: inout Either<Left, Right>, _ left: Left
) {
  either = .left(left)
}

func keepBackReferences() {
  keep(Kept.Weak()) { $0.link = $0 }
  keep(Kept.WeakExistential()) { $0.link = $0 }
  keep(Kept.Unowned()) { $0.link = $0 }
  keep(Kept.Unsafe()) { $0.link = $0 }
  keep(Kept.Manual()) { $0.link = .passUnretained($0) }
  keep(Kept.UnownedInStruct()) { $0.link = Borrowed(object: $0) }
  keep(Kept.UnownedInAny()) { $0.link = Borrowed(object: $0) }
  keep(Kept.UnownedInMutex()) { object in object.link.withLock { $0 = Borrowed(object: object) } }
  keep(Kept.WeakCapture()) { object in object.link = { [weak object] in escape(object) } }
  keep(Kept.UnownedCapture()) { object in object.link = { [unowned object] in escape(object) } }
}

func keepAddresses() {
  keep(Kept.Integer()) { $0.link = Int(bitPattern: address($0)) }
  keep(Kept.Identifier()) { $0.link[ObjectIdentifier($0)] = UnsafeRawPointer(address($0)) }
  keep(Kept.IntegerCase()) { $0.link = .number(Int(bitPattern: address($0))) }
  keep(Kept.StaleAny()) {
    $0.link = (1, 2, $0)
    withUnsafeMutablePointer(to: &$0.link) { escape($0) }
    $0.link = true
  }
  keep(Kept.StaleArray()) {
    $0.link = [$0]
    $0.link.removeAll(keepingCapacity: true)
  }
  keep(Kept.StaleDictionary()) {
    $0.link[1] = $0
    $0.link[1] = nil
  }
  keep(Kept.StaleOptional()) {
    $0.link = (Identity(), $0)
    empty(&$0.link)
  }
  keep(Kept.StaleEnum()) {
    $0.link = .right((1, $0))
    turnLeft(&$0.link, 1)
  }
  keep(Kept.StaleOptionalEnum()) {
    $0.link = .right((1, $0))
    empty(&$0.link)
  }
}

func endlessStream() -> AsyncStream<Int> {
  let (stream, continuation) = AsyncStream.makeStream(of: Int.self)
  openStreams.append(continuation)
  return stream
}

@inline(never) func listen(to stream: AsyncStream<Int>, holding object: Base) async {
  parked.signal()
  for await _ in stream { escape(object) }
}

func keepByTasks() {
  let (first, second) = (endlessStream(), endlessStream())
  Task.detached { await listen(to: first, holding: cycle(Kept.ByTask())) }
  Task.detached {
    async let child: Void = listen(to: second, holding: cycle(Kept.ByChildTask()))
    await child
  }
  parked.wait()
  parked.wait()
}

func keepCycles() {
  global = cycle(Kept.ByGlobal())
  Kept.ByStatic.shared = cycle(Kept.ByStatic())
  payload = .second(cycle(Kept.ByPayload()))
  sideTabled = cycle(Kept.WithSideTable())
  observer = sideTabled
  _ = pinned(cycle(Kept.ByRetain()))
  UnsafeMutablePointer<Base>.allocate(capacity: 1).initialize(to: cycle(Kept.ByMalloc()))

  let queued = cycle(Kept.ByQueue())
  DispatchQueue.global().asyncAfter(deadline: .now() + 3600) { escape(queued) }

  // Its own block would close a cycle, but a global has that block too.
  let shared = Kept.BySharedBlock()
  shared.link = { escape(shared) }
  sharedBlock = shared.link

  // Its own item would close a cycle, but the queue has that item's block too.
  let scheduled = Kept.ByQueuedItem()
  let item = DispatchWorkItem { escape(scheduled) }
  scheduled.link = item
  DispatchQueue.global().asyncAfter(deadline: .now() + 3600, execute: item)

  let held = DispatchSemaphore(value: 0)
  _ = Thread {
    let object = cycle(Kept.ByStack())
    held.signal()
    while sleep(3600) >= 0 { escape(object) }
  }
  held.wait()
}

func keepEveryWay() {
  keepBackReferences()
  keepAddresses()
  keepCycles()
  keepByTasks()
  values = Values()
  leak(Identity()) { values?.gone = $0 }
  // Each of these looks like the header of an object.
  decoys = (0..<1000).map { (NeverMade.self, $0) }
}
