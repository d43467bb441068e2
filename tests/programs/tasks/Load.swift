// Healthy tasks that start, suspend, resume, are cancelled and end, without a break.
import Dispatch

actor Semaphore {
  private var free = 2
  private var waiters = [Unchecked]()

  func wait() async {
    free -= 1
    if free < 0 { await withUnsafeContinuation { waiters.append($0) } }
  }

  func signal() {
    free += 1
    if !waiters.isEmpty { waiters.removeFirst().resume() }
  }
}

let semaphore = Semaphore()
let replies = DispatchQueue(label: "replies")

func call() async {
  await withCheckedContinuation { (reply: Checked) in replies.async { reply.resume() } }
  await withUnsafeContinuation { (reply: Unchecked) in replies.async { reply.resume() } }
}

func exercise(_ kind: Int) async {
  switch kind {
  case 0:
    await semaphore.wait()
    await call()
    await semaphore.signal()
  case 1:
    async let first: Void = call()
    async let second: Void = exercise(0)
    _ = await (first, second)
  case 2:
    await withTaskGroup(of: Void.self) { group in
      group.addTask { try? await Task.sleep(for: .milliseconds(20)) }
      group.addTask { await exercise(1) }
      await group.next()
      group.cancelAll()
    }
  case 3:
    let (stream, feed) = AsyncStream.makeStream(of: Int.self)
    let reader = Task.detached { await consume(stream) }
    await call()
    feed.yield(1)
    await Task.yield()
    feed.finish()
    await reader.value
  default:
    let reader = Task.detached { await consume(AsyncStream { _ in }) }
    try? await Task.sleep(for: .microseconds(200))
    reader.cancel()
  }
}

func startLoad() {
  for number in 0..<50 {
    Task.detached { while true { await exercise(number % 5) } }
  }
}
