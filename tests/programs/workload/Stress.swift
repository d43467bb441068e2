import Glibc
import Synchronization

final class Major {}
final class Minor {}

private let inputEnded = Atomic(false)

/// Runs `work` on two threads, again and again, until standard input ends.
private func untilInputEnds(_ work: @escaping () -> Void) {
  let threads = (0..<2).map { _ in
    Thread { while !inputEnded.load(ordering: .relaxed) { work() } }
  }
  while readLine() != nil { say("alive") }
  inputEnded.store(true, ordering: .relaxed)
  for thread in threads { thread.join() }
}

/// Strings, closures, errors and weak references, boiled down to a number.
@inline(never) private func checksum() -> UInt64 {
  let shared = Shared()
  let observer = Observer(shared)
  var sum: UInt64 = 0
  for index in 0..<20 {
    let words = (0..<8).map { "a string that is too long to be small \(index * $0)" }
    escape(Failure() as any Error)
    escape(observer.loadUnowned())
    for byte in words.sorted().joined().utf8 { sum = sum &* 31 &+ UInt64(byte) }
    sum &+= observer.loadWeak() === shared ? 1 : 0
  }
  return withExtendedLifetime(shared) { sum }
}

/// Threads come and go and take signals. Any wrong result, or a changed count, is fatal.
func storm() -> () -> Void {
  let counted = pinned(Counted())
  let count = { _getRetainCount(Unmanaged<Counted>.fromOpaque(counted).takeUnretainedValue()) }
  let expected = checksum()
  let references = count()
  return {
    stress_signals(counted)
    untilInputEnds {
      Thread {
        direct_pairs(counted, 3000)
        precondition(checksum() == expected)
      }.join()
    }
    precondition(count() == references)
    say("checksum \(expected)")
  }
}

/// So large that freeing it unmaps it.
final class Huge: ManagedBuffer<Int, UInt8> {}

final class WeakHolder {
  weak var huge: Huge?

  @inline(never) func load() -> Huge? { huge }
}

/// Weak loads race with the last release.
func weakRace() {
  for _ in 0..<300 {
    let holder = WeakHolder()
    var huge: Huge? = Huge.create(minimumCapacity: 40 << 20) { _ in 0 } as? Huge
    holder.huge = huge
    let loader = Thread { while holder.load() != nil {} }
    usleep(200)
    withExtendedLifetime(huge) {}
    huge = nil
    loader.join()
  }
}

/// Each line of input parks threads inside the entry points, and the next one releases them.
func parkOnDemand() -> () -> Void {
  let counted = pinned(Counted())
  return {
    while readLine() != nil {
      stress_park_threads(counted)
      say("parked")
      _ = readLine()
      stress_release_threads()
      say("released")
    }
  }
}

/// Three parts of one type to one of another, for ever.
func mix() -> () -> Void {
  let major = pinned(Major())
  let minor = pinned(Minor())
  return {
    while true {
      direct_pairs(major, 300)
      direct_pairs(minor, 100)
    }
  }
}

/// Each thread has an object of its own, of one type, so that only the counting could be shared.
func timedThreads(_ count: Int, pairs: Int) -> () -> Void {
  let objects = (0..<count).map { _ in
    pinned(ManagedBuffer<Int, UInt8>.create(minimumCapacity: 256) { _ in 0 })
  }
  return {
    timeOnDemand(units: 2 * pairs) {
      for thread in objects.map({ object in Thread { direct_pairs(object, pairs) } }) {
        thread.join()
      }
    }
  }
}
