// Each class of Cycle is leaked in a cycle that passes through memory which is no Swift object.
import Dispatch
import Glibc
import Synchronization

#if WITH_FOUNDATION
  import Foundation
  import FoundationNetworking
#endif

class Linked: @unchecked Sendable { var link: Any? }

final class Buffer<Element>: ManagedBuffer<Int, Element> {}

/// The shape of swift-atomics' storage for a reference: its address and a version, as integers.
struct AtomicReferenceStorage { var first: UInt = 0, second: UInt = 0 }

enum Cycle {
  final class SignalSource: Linked, @unchecked Sendable {}
  final class ReadSource: Linked, @unchecked Sendable {}
  final class RepeatingTimer: Linked, @unchecked Sendable {}
  final class SuspendedTimer: Linked, @unchecked Sendable {}
  final class CancelledTimer: Linked, @unchecked Sendable {}
  final class UnarmedTimer: Linked, @unchecked Sendable {}
  final class FiredTimer: Linked, @unchecked Sendable {}
  final class InactiveSource: Linked, @unchecked Sendable {}
  final class CancelHandler: Linked, @unchecked Sendable {}
  final class WorkItemHandler: Linked, @unchecked Sendable {}
  final class WorkItemNotify: Linked, @unchecked Sendable {}
  final class SuspendedQueue: Linked, @unchecked Sendable {}
  final class QueueSpecific: Linked, @unchecked Sendable {}
  final class DataDeallocator: Linked, @unchecked Sendable {}
  final class SharedBlock { var first, second: (@convention(block) () -> Void)? }
  final class Pointer { var link: UnsafeMutablePointer<Pointer>? }
  final class BufferPointer {
    var link = UnsafeMutableBufferPointer<AnyObject>.allocate(capacity: 2)
  }
  final class RawPointer { var link: UnsafeMutableRawPointer? }
  final class Retained { var link: Unmanaged<Linked>? }
  final class Managed: Linked, @unchecked Sendable {}
  final class KeyPath: Linked, Hashable, @unchecked Sendable {
    static func == (left: KeyPath, right: KeyPath) -> Bool { left === right }
    func hash(into hasher: inout Hasher) {}
  }
  final class LazyAtomic { let link = AtomicLazyReference<Linked>() }
  final class AtomicReference { var link = AtomicReferenceStorage() }
  final class AtomicUnmanaged { let link = Atomic<Unmanaged<Linked>?>(nil) }
  #if WITH_FOUNDATION
    final class Cache: Linked, @unchecked Sendable {}
    final class MutableArray: Linked, @unchecked Sendable {}
    final class Operations: Linked, @unchecked Sendable {}
    final class UnstartedThread: Linked, @unchecked Sendable {}
    final class UnscheduledTimer: Linked, @unchecked Sendable {}
    final class SessionDelegate: NSObject, URLSessionDelegate, @unchecked Sendable {
      var session: URLSession?
    }
  #endif
}

let queue = DispatchQueue(label: "app.events")
let specificKey = DispatchSpecificKey<Linked>()

/// The end of a pipe that never has anything to read.
func quietDescriptor() -> Int32 {
  var ends: [Int32] = [0, 0]
  pipe(&ends)
  return ends[0]
}

@inline(never) func leak<Object: AnyObject>(_ object: Object, _ tie: (Object) -> Void) {
  tie(object)
  escape(object)
}

/// Returns once Dispatch has nothing more to do for the source.
func start(_ source: DispatchSourceProtocol) {
  let registered = DispatchSemaphore(value: 0)
  source.setRegistrationHandler { registered.signal() }
  source.resume()
  registered.wait()
  queue.sync {}
}

func watch(_ source: DispatchSourceProtocol, for object: Linked) {
  source.setEventHandler { escape(object.link ?? 0) }  // event handler
  start(source)
  object.link = source
}

func hourlyTimer() -> DispatchSourceTimer {
  let timer = DispatchSource.makeTimerSource(queue: queue)
  timer.schedule(deadline: .now() + 3600, repeating: 3600)
  return timer
}

@inline(never) func timerThatHoldsItself(and object: Linked) -> DispatchSourceTimer {
  let timer = hourlyTimer()
  timer.setEventHandler { escape((object, timer.cancel())) }
  object.link = timer
  return timer
}

func pointing(to object: AnyObject) -> Linked {
  let other = Linked()
  other.link = object
  return other
}

func makeDispatchCycles() {
  leak(Cycle.SignalSource()) {
    watch(DispatchSource.makeSignalSource(signal: SIGUSR2, queue: queue), for: $0)
  }
  leak(Cycle.ReadSource()) {
    watch(DispatchSource.makeReadSource(fileDescriptor: quietDescriptor(), queue: queue), for: $0)
  }
  leak(Cycle.RepeatingTimer()) { watch(hourlyTimer(), for: $0) }
  leak(Cycle.SuspendedTimer()) {
    let timer = timerThatHoldsItself(and: $0)
    start(timer)
    timer.suspend()
  }
  leak(Cycle.CancelledTimer()) { timerThatHoldsItself(and: $0).cancel() }
  leak(Cycle.UnarmedTimer()) {
    let timer = timerThatHoldsItself(and: $0)
    timer.schedule(deadline: .distantFuture, repeating: 3600)
    start(timer)
  }
  leak(Cycle.FiredTimer()) { object in
    let (timer, fired) = (DispatchSource.makeTimerSource(queue: queue), DispatchSemaphore(value: 0))
    timer.schedule(deadline: .now())
    timer.setEventHandler { escape((object, fired.signal())) }
    object.link = timer
    timer.resume()
    fired.wait()
  }
  leak(Cycle.InactiveSource()) { object in
    let timer = DispatchSource.makeTimerSource(queue: queue)
    timer.setEventHandler { escape(object) }
    object.link = timer
  }
  leak(Cycle.CancelHandler()) { object in
    let source = DispatchSource.makeUserDataAddSource(queue: queue)
    source.setCancelHandler { escape(object) }
    object.link = source
  }
  leak(Cycle.WorkItemHandler()) { object in
    let source = DispatchSource.makeUserDataAddSource(queue: queue)
    source.setEventHandler(handler: DispatchWorkItem { escape(object) })
    object.link = source
  }
  leak(Cycle.WorkItemNotify()) { object in
    let item = DispatchWorkItem {}
    item.notify(queue: queue) { escape(object) }
    object.link = item
  }
  leak(Cycle.SuspendedQueue()) { object in
    let own = DispatchQueue(label: "app.suspended")
    own.suspend()
    own.async { escape(object) }
    object.link = own
  }
  leak(Cycle.QueueSpecific()) { object in
    let own = DispatchQueue(label: "app.specific")
    own.setSpecific(key: specificKey, value: object)
    object.link = own
  }
  leak(Cycle.DataDeallocator()) { object in
    let bytes = UnsafeMutableRawBufferPointer.allocate(byteCount: 100, alignment: 1)
    object.link = DispatchData(
      bytesNoCopy: UnsafeRawBufferPointer(bytes), deallocator: .custom(queue, { escape(object) }))
  }
  leak(Cycle.SharedBlock()) { object in
    object.first = { escape(object) }
    object.second = object.first
  }
  queue.sync {}
}

func makePointerCycles() {
  leak(Cycle.Pointer()) {
    $0.link = .allocate(capacity: 1)
    $0.link!.initialize(to: $0)
  }
  leak(Cycle.BufferPointer()) { $0.link.initialize(repeating: $0) }
  leak(Cycle.RawPointer()) { $0.link = Unmanaged.passRetained(pointing(to: $0)).toOpaque() }
  leak(Cycle.Retained()) { $0.link = .passRetained(pointing(to: $0)) }
  leak(Cycle.Managed()) { object in
    let buffer = Buffer<() -> Void>.create(minimumCapacity: 4) { _ in 1 }
    buffer.withUnsafeMutablePointerToElements { $0.initialize(to: { escape(object) }) }
    object.link = buffer
  }
  leak(Cycle.KeyPath()) { $0.link = \[Cycle.KeyPath: Int].[$0] }
  leak(Cycle.LazyAtomic()) { _ = $0.link.storeIfNil(pointing(to: $0)) }
  leak(Cycle.AtomicReference()) {
    $0.link.first = UInt(bitPattern: Unmanaged.passRetained(pointing(to: $0)).toOpaque())
  }
  leak(Cycle.AtomicUnmanaged()) {
    $0.link.store(.passRetained(pointing(to: $0)), ordering: .relaxed)
  }
}

#if WITH_FOUNDATION
  func makeFoundationCycles() {
    leak(Cycle.Cache()) { object in
      let cache = NSCache<NSString, Linked>()
      cache.setObject(object, forKey: "key")
      object.link = cache
    }
    leak(Cycle.MutableArray()) { $0.link = NSMutableArray(object: $0) }
    leak(Cycle.Operations()) { object in
      let operations = OperationQueue()
      operations.isSuspended = true
      operations.addOperation { escape(object) }
      object.link = operations
    }
    leak(Cycle.UnstartedThread()) { object in object.link = Thread { escape(object) } }
    leak(Cycle.UnscheduledTimer()) { object in
      object.link = Timer(timeInterval: 3600, repeats: true) { _ in escape(object) }
    }
    leak(Cycle.SessionDelegate()) {
      $0.session = URLSession(configuration: .ephemeral, delegate: $0, delegateQueue: nil)
    }
  }
#endif

/// Its notification never runs, since nothing is left to call `leave`.
@inline(never) func loseGroup() {
  let (group, object) = (DispatchGroup(), Linked())
  group.enter()
  group.notify(queue: queue) { escape(object) }
}

@inline(never) func makeCycles() {
  makeDispatchCycles()
  makePointerCycles()
  #if WITH_FOUNDATION
    makeFoundationCycles()
  #endif
}
