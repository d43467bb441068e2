// Each class of Held is alive for a reason that only a library knows. Some are in cycles that will end.
import Dispatch
import Glibc

#if WITH_FOUNDATION
  import Foundation
#endif

enum Held {
  final class ByAsyncAfter: Linked, @unchecked Sendable {}
  final class ByDelayedWorkItem: Linked, @unchecked Sendable {}
  final class ByOneShotTimer: Linked, @unchecked Sendable {}
  final class ByRepeatingTimer: Linked, @unchecked Sendable {}
  final class ByTimerInVariable: Linked, @unchecked Sendable {}
  final class ByTimerWithWorkItem: Linked, @unchecked Sendable {}
  final class BySignalHandler: Linked, @unchecked Sendable {}
  final class ByListener: Linked, @unchecked Sendable {}
  final class ByConnection: Linked, @unchecked Sendable {}
  final class ByMainQueue: Linked, @unchecked Sendable {}
  final class ByBlockedQueue: Linked, @unchecked Sendable {}
  final class ByCancelledSource: Linked, @unchecked Sendable {}
  final class ByGroup: Linked, @unchecked Sendable {}
  final class BySource: Linked, @unchecked Sendable {}
  final class ByPointer: Linked, @unchecked Sendable {}
  final class ByRunLoop: Linked, @unchecked Sendable {}
  final class ByTimerThatHoldsItself: Linked, @unchecked Sendable {}
  final class BySpentTimer: Linked, @unchecked Sendable {}
  final class ByObserver: Linked, @unchecked Sendable {}
  final class ByThread: Linked, @unchecked Sendable {}
}

struct Frame { var stream = 0, flags = 0, length = 0, offset = 0, padding = 0 }

/// As SwiftNIO lays it out.
struct ByteBuffer {
  final class _Storage {
    var capacity: UInt32 = 20_000
    var bytes: UnsafeMutableRawPointer = malloc(20_000)
  }

  var _storage = _Storage()
}

final class Keeper {
  var sources: [DispatchSourceProtocol] = []
  var groups: [DispatchGroup] = []
  var pointers: [UnsafeMutablePointer<Linked>] = []
  var boxes: [Any] = []
  var packets: [DispatchData] = []
  let samples = UnsafeMutableBufferPointer<Double>.allocate(capacity: 50_000)
  #if WITH_FOUNDATION
    var carry = Data()
    var addresses = Data()
  #endif
  let input = ByteBuffer()
}

let keeper = Keeper()
let never = DispatchSemaphore(value: 0)

@inline(never) @_optimize(none) func boxed<T>(_ value: T) -> Any { value }

/// A queue that nothing of the program's refers to, and whose first item never ends.
func blockedQueue() -> DispatchQueue {
  let blocked = DispatchQueue(label: "app.blocked")
  let started = DispatchSemaphore(value: 0)
  blocked.async {
    started.signal()
    never.wait()
  }
  started.wait()
  return blocked
}

func holdWithDispatch() {
  leak(Held.ByAsyncAfter()) { object in
    queue.asyncAfter(deadline: .now() + 3600) { escape(object) }
  }
  leak(Held.ByDelayedWorkItem()) { object in
    let item = DispatchWorkItem { object.link = nil }
    object.link = item
    queue.asyncAfter(deadline: .now() + 3600, execute: item)
  }
  leak(Held.ByOneShotTimer()) {
    let timer = DispatchSource.makeTimerSource(queue: queue)
    timer.schedule(deadline: .now() + 3600)
    watch(timer, for: $0)
  }
  leak(Held.ByRepeatingTimer()) { start(timerThatHoldsItself(and: $0)) }
  leak(Held.ByTimerInVariable()) { object in
    var timer: DispatchSourceTimer? = hourlyTimer()
    timer!.setEventHandler {
      escape((object, timer?.cancel()))
      timer = nil
    }
    start(timer!)
  }
  leak(Held.ByTimerWithWorkItem()) { object in
    let timer = hourlyTimer()
    timer.setEventHandler(handler: DispatchWorkItem { escape((object, timer.cancel())) })
    start(timer)
  }
  leak(Held.BySignalHandler()) {
    let signal = [SIGHUP, SIGUSR1, SIGUSR2][keeper.groups.count]
    watch(DispatchSource.makeSignalSource(signal: signal, queue: queue), for: $0)
  }
  if keeper.groups.isEmpty {
    leak(Held.ByListener()) { object in
      let source = DispatchSource.makeReadSource(fileDescriptor: quietDescriptor(), queue: queue)
      source.setEventHandler { escape((object, source)) }
      start(source)
    }
  }
  for descriptor in [socket(AF_UNIX, Int32(SOCK_DGRAM.rawValue), 0), STDIN_FILENO] {
    leak(Held.ByConnection()) {
      watch(DispatchSource.makeReadSource(fileDescriptor: descriptor, queue: queue), for: $0)
    }
  }
  leak(Held.ByBlockedQueue()) { object in
    let blocked = blockedQueue()
    blocked.async { escape(object) }
    object.link = blocked
  }
  leak(Held.ByCancelledSource()) { object in
    let source = DispatchSource.makeUserDataAddSource(queue: blockedQueue())
    source.setEventHandler { escape(object) }
    source.resume()
    source.cancel()
    object.link = source
  }
  leak(Held.ByGroup()) { object in
    let group = DispatchGroup()
    group.enter()
    group.notify(queue: queue) { escape(object) }
    keeper.groups.append(group)
  }
  leak(Held.BySource()) {
    let source = DispatchSource.makeReadSource(fileDescriptor: quietDescriptor(), queue: queue)
    watch(source, for: $0)
    keeper.sources.append(source)
  }
  leak(Held.ByMainQueue()) { object in DispatchQueue.main.async { escape(object) } }
  let packet = [UInt8](repeating: 1, count: 100_000).withUnsafeBytes { DispatchData(bytes: $0) }
  keeper.packets.append(packet)
}

#if WITH_FOUNDATION
  func holdWithFoundation() {
    leak(Held.ByRunLoop()) { object in
      _ = Timer.scheduledTimer(withTimeInterval: 3600, repeats: true) { _ in  // timer
        escape([object])
      }
    }
    leak(Held.ByTimerThatHoldsItself()) { object in
      object.link = Timer.scheduledTimer(withTimeInterval: 3600, repeats: true) { _ in
        (object.link as? Timer)?.invalidate()
      }
    }
    leak(Held.BySpentTimer()) { object in
      Timer.scheduledTimer(withTimeInterval: 1, repeats: true) { _ in escape(object) }.invalidate()
    }
    leak(Held.ByObserver()) { object in
      let center = NotificationCenter.default
      _ = center.addObserver(forName: .init("theme"), object: nil, queue: nil) { _ in  // observer
        escape(object)
      }
    }
    leak(Held.ByThread()) { object in
      let started = DispatchSemaphore(value: 0)
      let thread = Thread {
        started.signal()
        never.wait()
        escape(object)
      }
      thread.start()
      started.wait()
    }
    withUnsafeBytes(of: malloc(30_000)) { keeper.addresses += Array($0) + Array($0) }
    keeper.carry.append(Data(repeating: 0x47, count: 2_000_000))
    keeper.carry.removeFirst(keeper.carry.count - 100)
  }
#endif

#if WITH_FOUNDATION
  final class Poller: @unchecked Sendable { var samples = [Int](repeating: 1, count: 1000) }

  @inline(never) func startPolling() {
    let poller = Poller()
    _ = Timer.scheduledTimer(withTimeInterval: 3600, repeats: true) { _ in poller.samples[0] += 1 }
  }
#endif

@inline(never) func holdObjects() {
  holdWithDispatch()
  #if WITH_FOUNDATION
    holdWithFoundation()
  #endif
  keeper.pointers.append(.allocate(capacity: 1))
  keeper.pointers.last!.initialize(to: Held.ByPointer())
  keeper.samples.initialize(repeating: 1)
  keeper.boxes.append(boxed(Frame()))
  keeper.boxes.append(Frame(stream: keeper.boxes.count))
}
