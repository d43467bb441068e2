// A service that grows in four ways. Each line of input is the number of connections to serve.
import Glibc

final class Timer {
  var callback: (() -> Void)?
}

/// A cycle: its timer's callback holds it.
final class Handler {
  let timer = Timer()
  var ticks = 0

  init() {
    timer.callback = { self.ticks += 1 }
  }
}

class Record {
  let id: Int

  init(id: Int) {
    self.id = id
  }
}

final class Entry: Record {
  let score: Double
  let isFresh = true
  let offset: Int16 = -3
  let title: String
  let body: [Int32]
  weak var cache: Cache?

  init(id: Int, cache: Cache) {
    score = Double(id) + 0.5
    title = "the secret title of entry \(id), déjà vu 🐦"
    body = (0..<200).map { Int32(id + $0) }
    self.cache = cache
    super.init(id: id)
  }
}

/// It never evicts.
final class Cache {
  var entries: [String: Entry] = [:]
}

final class Subscriber {
  var inbox = [UInt8](repeating: 7, count: 400)
}

/// Nobody unregisters.
final class Registry {
  var callbacks: [(Int) -> Void] = []
}

/// Its task waits for events that never come.
final class Session: Sendable {
  let buffer = [UInt16](repeating: 1, count: 100)

  func listen(to events: AsyncStream<Int>) async {
    for await event in events {
      escape((self, event))
    }
  }
}

/// Declared, but never made.
final class Spare {}

final class Service {
  let cache = Cache()
  let registry = Registry()
  var feeds: [AsyncStream<Int>.Continuation] = []
  var served = 0

  @inline(never) func serve() {
    let id = served
    served += 1
    escape(Handler())
    cache.entries["secret-key-\(id)"] = Entry(id: id, cache: cache)

    let subscriber = Subscriber()
    registry.callbacks.append { subscriber.inbox[0] = UInt8(truncatingIfNeeded: $0 + id) }

    let (events, feed) = AsyncStream<Int>.makeStream()
    let session = Session()
    feeds.append(feed)
    Task.detached { await session.listen(to: events) }
  }
}

/// The tasks have all suspended once every other thread sleeps.
func othersSleep() -> Bool {
  let directory = opendir("/proc/self/task")!
  defer { closedir(directory) }
  while let entry = readdir(directory) {
    let name = withUnsafeBytes(of: entry.pointee.d_name) {
      String(cString: $0.bindMemory(to: CChar.self).baseAddress!)
    }
    guard let thread = Int32(name), thread != getpid(),
      let file = fopen("/proc/self/task/\(thread)/stat", "r")
    else { continue }
    var line = [CChar](repeating: 0, count: 512)
    fgets(&line, 512, file)
    fclose(file)
    if let end = line.lastIndex(of: 41), line[end + 2] != 83 { return false }
  }
  return true
}

let service = Service()
say("ready")
while let connections = readLine().flatMap({ Int($0) }) {
  for _ in 0..<connections { service.serve() }
  var quiet = 0
  while quiet < 3 {
    usleep(2000)
    quiet = othersSleep() ? quiet + 1 : 0
  }
  say("done")
}
escape(service)
