// busy-cache ENTRIES BYTES: a cache of entries that each hold an array of that many bytes, if any.
// A thread replaces entries at a service's pace. Each line of input asks about the time since the last:
//   stall   the longest time between two of that thread's steps, in milliseconds
//   work    the mean time of a step without its sleep, in microseconds
//   fork    forks, and prints 0
import Glibc

final class Entry {
  var next: Entry?
  var hits = 0
  var body: [UInt8]

  init(bytes: Int, next: Entry?) {
    self.next = next
    body = bytes > 0 ? [UInt8](repeating: 1, count: bytes) : []
  }
}

func now() -> Double {
  var time = timespec()
  clock_gettime(CLOCK_MONOTONIC, &time)
  return Double(time.tv_sec) + Double(time.tv_nsec) / 1e9
}

final class Cache {
  static let chain = 100
  let bytes = Int(CommandLine.arguments[2])!
  var buckets: [Entry?]
  let lock = UnsafeMutablePointer<pthread_mutex_t>.allocate(capacity: 1)
  var longest = 0.0
  var working = 0.0
  var steps = 0.0

  init() {
    lock.initialize(to: pthread_mutex_t())
    buckets = Array(repeating: nil, count: Int(CommandLine.arguments[1])! / Cache.chain)
    for bucket in buckets.indices {
      for _ in 0..<Cache.chain {
        buckets[bucket] = Entry(bytes: bytes, next: buckets[bucket])
      }
    }
  }

  func serve() {
    var last = now()
    while true {
      usleep(200)
      let start = now()
      let entry = buckets.randomElement()!!
      entry.hits += 1
      entry.next = Entry(bytes: bytes, next: entry.next!.next)
      let end = now()
      pthread_mutex_lock(lock)
      longest = max(longest, end - last)
      working += end - start
      steps += 1
      pthread_mutex_unlock(lock)
      last = end
    }
  }

  func answer(_ question: String) -> Double {
    pthread_mutex_lock(lock)
    defer { pthread_mutex_unlock(lock) }
    if question == "work" {
      defer { (working, steps) = (0, 0) }
      return working / max(steps, 1) * 1e6
    }
    defer { longest = 0 }
    return longest * 1e3
  }
}

/// Swift marks fork() as unavailable.
func forkAndWait() -> Double {
  let child = unsafeBitCast(dlsym(nil, "fork"), to: (@convention(c) () -> pid_t).self)()
  if child == 0 { _exit(0) }
  waitpid(child, nil, 0)
  return 0
}

nonisolated(unsafe) let cache = Cache()
var thread = pthread_t()
pthread_create(
  &thread, nil,
  { _ in
    cache.serve()
    return nil
  }, nil)
print("ready")
fflush(nil)
while let question = readLine() {
  print(question == "fork" ? forkAndWait() : cache.answer(question))
  fflush(nil)
}
_exit(0)
