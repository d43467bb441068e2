import Glibc

final class Counted {}
final class Variants {}
final class Loaded {}
final class Abandoned {}
final class Temporary {}
final class Shared {}
final class Early {}
final class Late {}
final class Pair<First, Second> {}

struct Boxed {
  var words = (0, 0, 0, 0, 0)
}

struct Failure: Error {
  var code = 1
}

final class Dying {
  var weakReference: UnsafeMutableRawPointer?

  deinit { direct_failed_loads(address(self), weakReference) }
}

final class HalfMade {
  let value: Int

  @inline(never) init?(failing: Bool) {
    if failing { return nil }
    value = 1
  }
}

/// Reaches every entry point, a known number of times.
func everyEntryPoint() -> () -> Void {
  let variants = pinned(Variants())
  let loaded = pinned(Loaded())
  let counted = pinned(Counted())
  return {
    direct_pairs(counted, 1000)
    direct_every_variant(variants)
    direct_every_weak_load(loaded)
    direct_boxes(metadata(Boxed.self))
    direct_abandoned(metadata(Abandoned.self))
    direct_non_objects()
    escape(Dying())
    let observed = Dying()
    observed.weakReference = direct_weak_reference(address(observed))
    escape(HalfMade(failing: getpid() > 0))
    escape(onTheStack(Int(getpid())))
  }
}

final class Local {
  var value = 0

  @inline(never) func bump() { value += 1 }
}

@inline(never) func onTheStack(_ start: Int) -> Int {
  let local = Local()
  local.value = start
  local.bump()
  return local.value
}

/// Ordinary code, whose objects are all gone at the end.
@_optimize(none) func lifetimes() {
  for index in 0..<1000 {
    escape(Temporary())
    escape([Int]())
    escape(Temporary?.none)
    escape("small \(index % 10)")
  }
}

final class Observer {
  weak var weakly: Shared?
  unowned let unownedly: Shared

  init(_ shared: Shared) {
    weakly = shared
    unownedly = shared
  }

  @inline(never) func loadWeak() -> Shared? { weakly }
  @inline(never) func loadUnowned() -> Shared { unownedly }
}

/// 4 threads, each with 2,000 weak loads, 3,000 unowned loads and 1,000 retains by 5.
func parallelLoads() -> () -> Void {
  let shared = Shared()
  let pointer = pinned(shared)
  let observer = Observer(shared)
  _ = pinned(observer)
  return {
    let threads = (0..<4).map { _ in
      Thread {
        for _ in 0..<2000 { escape(observer.loadWeak()) }
        for _ in 0..<3000 { escape(observer.loadUnowned()) }
        for _ in 0..<1000 { direct_pairs_n(pointer, 5) }
      }
    }
    for thread in threads { thread.join() }
  }
}

/// 8 threads that exist before the attach and 24 that start after it, with 5,000 pairs each.
func manyThreads() -> () -> Void {
  let counted = pinned(Counted())
  let start = UnsafeMutablePointer<pthread_barrier_t>.allocate(capacity: 1)
  pthread_barrier_init(start, nil, 9)
  let early = (0..<8).map { _ in
    Thread {
      pthread_barrier_wait(start)
      direct_pairs(counted, 5000)
    }
  }
  return {
    pthread_barrier_wait(start)
    let late = (0..<24).map { _ in Thread { direct_pairs(counted, 5000) } }
    for thread in early + late { thread.join() }
  }
}

/// Makes a type that did not exist before, uses it once and leaves at once.
@inline(never) @_optimize(none) func lastMoment<T>(_ value: T) {
  let late = Late()
  let closure = { escape((late, [Substring: Int]())) }
  let captured = (UInt16(getpid() % 2), late)
  escape(closure)
  escape({ escape(captured) })
  escape(Failure() as any Error)
  direct_pairs(pinned(Pair<[String: T], (label: T?, (Int) -> any Error)>()), 3)
  _exit(0)
}

struct Zero<Rest> {}
struct One<Rest> {}

/// Instances of `count` distinct types, each spelling a number in binary.
@_optimize(none) func distinctObjects<T>(_: T.Type, _ count: Int) -> [UnsafeMutableRawPointer] {
  if count == 1 { return [pinned(Pair<T, Late>())] }
  return distinctObjects(Zero<T>.self, count / 2) + distinctObjects(One<T>.self, count - count / 2)
}

/// Retains and releases objects of `types` types in turn.
func timedCalls(types: Int, pairs: Int) -> () -> Void {
  let objects = types == 1 ? [pinned(Counted())] : distinctObjects(Early.self, types)
  return {
    objects.withUnsafeBufferPointer { objects in
      timeOnDemand(units: 2 * pairs) {
        for index in 0..<pairs { direct_pairs(objects[index % objects.count], 1) }
      }
    }
  }
}

/// Replaces the program, from a thread that is not the leader if asked.
func execSelf(_ arguments: [String], fromThread: Bool) {
  let vector = ([CommandLine.arguments[0]] + arguments).map { strdup($0) } + [nil]
  let exec = { _ = execv(vector[0]!, vector) }
  if fromThread { Thread(exec).join() } else { exec() }
}
