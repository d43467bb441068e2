import Dispatch
import Glibc

typealias Checked = CheckedContinuation<Void, Never>
typealias Unchecked = UnsafeContinuation<Void, Never>

let hour = Duration.seconds(3600)

final class Locked<Value>: @unchecked Sendable {
  private var mutex = pthread_mutex_t()
  private var value: Value

  init(_ value: Value) { self.value = value }

  @discardableResult func with<Result>(_ body: (inout Value) -> Result) -> Result {
    pthread_mutex_lock(&mutex)
    defer { pthread_mutex_unlock(&mutex) }
    return body(&value)
  }
}

final class Payload: Sendable {
  let bytes = [UInt8](repeating: 1, count: 10_000)
}

/// After an await, it keeps that from being a tail call, and the function from being merged.
@inline(never) @_optimize(none) func stay(_ line: Int = #line) {}

let parked = Locked([Checked]())
let handles = Locked([Task<Void, Never>]())

@inline(never) func park() async {
  await withCheckedContinuation { continuation in parked.with { $0.append(continuation) } }
  stay()
}

@inline(never) func lose() async {
  await withUnsafeContinuation { (_: Unchecked) in stay() }
  stay()
}

@inline(never) func nap() async {
  try? await Task.sleep(for: hour)
  stay()
}

/// Until no other thread runs, or has run since the last look.
func awaitIdleThreads() {
  func switches() -> [String]? {
    let threads = opendir("/proc/self/task")!
    var lines = [String]()
    var running = 0
    while let entry = readdir(threads) {
      let name = withUnsafePointer(to: &entry.pointee.d_name.0) { String(cString: $0) }
      guard Int(name) != nil, let file = fopen("/proc/self/task/\(name)/status", "r") else {
        continue
      }
      var buffer = [CChar](repeating: 0, count: 256)
      var isRunning = false
      while let line = fgets(&buffer, 256, file).map({ String(cString: $0) }) {
        if line.hasPrefix("State:\tR") || line.hasPrefix("State:\tD") { isRunning = true }
        if line.hasPrefix("voluntary_ctxt") && !isRunning { lines.append(line) }
      }
      running += isRunning ? 1 : 0
      fclose(file)
    }
    closedir(threads)
    return running == 1 ? lines : nil
  }
  var last: [String]?
  while true {
    let now = switches()
    if now != nil && now == last { return }
    last = now
    usleep(2000)
  }
}

@inline(never) func connection() async {
  await park()
  stay()
}

func startMany(_ count: Int) {
  for number in 0..<count {
    Task.detached { number % 10 == 0 ? await nap() : await connection() }
  }
}
