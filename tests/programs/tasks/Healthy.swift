// Every way of waiting, and of keeping a continuation, that something can still end.
import Dispatch
import Glibc

actor Gate {
  var waiters = [Checked]()

  @inline(never) func acquire() async {
    await withCheckedContinuation { waiters.append($0) }  // line: acquire
    stay()
  }
}

let gate = Gate()

@inline(never) func query() async {
  await gate.acquire()  // line: query
  stay()
}

@inline(never) func checkout(_ payload: Payload) async {
  await query()  // line: checkout
  escape(payload)
}

@inline(never) func audit() async {
  await query()
  stay()
}

@inline(__always) func inlined() async {
  await withCheckedContinuation { reply in parked.with { $0.append(reply) } }  // line: inlined
  stay()
}

@inline(never) func inlining() async {
  await inlined()
  stay()
}

@inline(never) func migrate() async {
  try? await Task.sleep(for: hour)  // line: migrate
  stay()
}

@inline(never) func sleepOldStyle() async {
  try? await Task.sleep(nanoseconds: 600_000_000_000)
  stay()
}

@inline(never) func sleepWithTolerance() async {
  try? await Task.sleep(for: .seconds(7200), tolerance: .seconds(1), clock: .suspending)
  stay()
}

@inline(never) func afterCancelledSleep() async {
  await nap()
  await park()
  stay()
}

@inline(never) func bindChildren() async {
  async let first: Void = park()
  async let second: Void = nap()
  _ = await (first, second)
  stay()
}

@inline(never) func runThrowingGroup() async {
  try? await withThrowingTaskGroup(of: Void.self) { group in
    for _ in 0..<3 { group.addTask { await park() } }
    try await group.waitForAll()
  }
  stay()
}

@inline(never) func runDiscardingGroup() async {
  await withDiscardingTaskGroup { group in
    for _ in 0..<4 { group.addTask { await nap() } }
    for _ in 0..<50 { group.addTask { stay() } }
  }
  stay()
}

@inline(never) func join(_ task: Task<Void, Never>) async {
  await task.value
  stay()
}

let feeds = Locked([AsyncStream<Int>.Continuation]())

@inline(never) func consume(_ stream: AsyncStream<Int>) async {
  for await number in stream { escape(number) }
  stay()
}

/// Optimised, its await has no line of its own.
func dispatchJobs(_ jobs: AsyncStream<Int>) async {
  await withTaskGroup(of: Void.self) { group in
    for await job in jobs { group.addTask { escape(job) } }  // line: dispatchJobs
  }
}

let unchecked = Locked([Int: Unchecked]())

@inline(never) func inDictionary() async {
  await withUnsafeContinuation { continuation in unchecked.with { $0[$0.count] = continuation } }
  stay()
}

nonisolated(unsafe) var variable: Unchecked?

@inline(never) func inVariable() async {
  await withUnsafeContinuation { variable = $0 }
  stay()
}

/// Not even the block is pointed to, as when only the kernel has its address.
@inline(never) func inMemoryOfC() async {
  await withUnsafeContinuation { (continuation: Unchecked) in
    let block = calloc(1, 200)!
    block.storeBytes(of: continuation, toByteOffset: 40, as: Unchecked.self)
    escape(block)
  }
  stay()
}

@inline(never) func inMapping() async {
  await withUnsafeContinuation { (continuation: Unchecked) in
    mmap(nil, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)!
      .storeBytes(of: continuation, toByteOffset: 4096, as: Unchecked.self)
  }
  stay()
}

@inline(never) func inSharedMemory() async {
  await withUnsafeContinuation { (continuation: Unchecked) in
    mmap(nil, 8192, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)!
      .storeBytes(of: continuation, toByteOffset: 4096, as: Unchecked.self)
  }
  stay()
}

@inline(never) func inMappedFile() async {
  await withUnsafeContinuation { (continuation: Unchecked) in
    let file = fileno(tmpfile())
    ftruncate(file, 4096)
    mmap(nil, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0)!
      .storeBytes(of: continuation, as: Unchecked.self)
  }
  stay()
}

@inline(never) func inPosixTimer() async {
  await withUnsafeContinuation { (continuation: Unchecked) in
    var event = sigevent()
    var timer: timer_t?
    event.sigev_signo = SIGUSR1
    event.sigev_value.sival_ptr = unsafeBitCast(continuation, to: UnsafeMutableRawPointer.self)
    timer_create(CLOCK_MONOTONIC, &event, &timer)
  }
  stay()
}

let numbers = Locked([Int]())

@inline(never) func asNumber() async {
  await withUnsafeContinuation { (continuation: Unchecked) in
    numbers.with { $0.append(unsafeBitCast(continuation, to: Int.self)) }
  }
  stay()
}

@inline(never) func onStack() async {
  await withUnsafeContinuation { (continuation: Unchecked) in
    var thread = pthread_t()
    pthread_create(
      &thread, nil,
      { bits in
        sleep(3600)
        unsafeBitCast(bits, to: Unchecked.self).resume()
        return nil
      }, unsafeBitCast(continuation, to: UnsafeMutableRawPointer.self))
  }
  stay()
}

let heldQueue = DispatchQueue(label: "held", attributes: .initiallyInactive)

@inline(never) func inQueue() async {
  await withUnsafeContinuation { (continuation: Unchecked) in
    heldQueue.async { continuation.resume() }
  }
  stay()
}

@inline(never) func inTimer() async {
  await withCheckedContinuation { (continuation: Checked) in
    DispatchQueue.global().asyncAfter(deadline: .now() + 3600) { continuation.resume() }
  }
  stay()
}

/// Only its task owns it.
final class Request: @unchecked Sendable {
  var reply: Checked?

  @inline(never) func wait() async {
    await withCheckedContinuation { reply = $0 }
    escape(self)
  }
}

nonisolated(unsafe) weak var weakRequest: Request?
let userData = UnsafeMutablePointer<UnsafeMutableRawPointer>.allocate(capacity: 1)

@inline(never) func behindWeak() async {
  let request = Request()
  weakRequest = request
  await request.wait()
  stay()
}

@inline(never) func behindUnretained() async {
  let request = Request()
  userData.pointee = address(request)
  await request.wait()
  stay()
}

@_silgen_name("epoll_create1") func makeEpoll(_ flags: Int32) -> Int32
@_silgen_name("epoll_ctl")
func changeEpoll(_ set: Int32, _ step: Int32, _ file: Int32, _ event: UnsafeRawPointer)

@inline(never) func behindEpoll() async {
  let request = Request()
  let event = calloc(1, 16)!
  let inner = makeEpoll(0)
  #if arch(x86_64)
    event.storeBytes(of: address(request), toByteOffset: 4, as: UnsafeMutableRawPointer.self)
  #else
    event.storeBytes(of: address(request), toByteOffset: 8, as: UnsafeMutableRawPointer.self)
  #endif
  changeEpoll(makeEpoll(0), 1, inner, event)
  free(event)
  await request.wait()
  stay()
}

@inline(never) func untilCancelled() async {
  let request = Request()
  await withTaskCancellationHandler {
    await request.wait()
  } onCancel: {
    request.reply?.resume()
  }
  stay()
}

@inline(never) func cancelChildLater() async {
  await withTaskGroup(of: Void.self) { group in
    group.addTask { await untilCancelled() }
    await nap()
    group.cancelAll()
  }
  stay()
}

/// It never gets round to its jobs.
final class Backlog: SerialExecutor {
  let jobs = Locked([UnownedJob]())

  func enqueue(_ job: consuming ExecutorJob) {
    let job = UnownedJob(job)
    jobs.with { $0.append(job) }
  }

  func asUnownedSerialExecutor() -> UnownedSerialExecutor { UnownedSerialExecutor(ordinary: self) }
}

let backlog = Backlog()

actor Archive {
  nonisolated var unownedExecutor: UnownedSerialExecutor { backlog.asUnownedSerialExecutor() }

  @inline(never) func store() { stay() }
}

let archive = Archive()

@inline(never) func onCustomExecutor() async {
  await archive.store()
  stay()
}

@MainActor @inline(never) func draw() async {
  await park()
  stay()
}

@MainActor func startHealthy() async {
  await Task { @MainActor in _ = Task { @MainActor in await draw() } }.value
  await Task { @MainActor in stay() }.value
  for _ in 0..<30 { Task.detached { await checkout(Payload()) } }
  for _ in 0..<10 { Task.detached { await audit() } }
  #if compiler(>=6.2)
    Task.detached(name: "migration") { await migrate() }
  #else
    Task.detached { await migrate() }
  #endif
  let (stream, feed) = AsyncStream.makeStream(of: Int.self)
  feeds.with { $0.append(feed) }
  Task.detached { await consume(stream) }
  let (jobs, submit) = AsyncStream.makeStream(of: Int.self)
  feeds.with { $0.append(submit) }
  Task.detached { await dispatchJobs(jobs) }
  let cancelled = (0..<2).map { _ in Task.detached { await afterCancelledSleep() } }
  let joined = Task.detached { await connection() }
  Task.detached { await join(joined) }
  handles.with { $0.append(Task.detached { await untilCancelled() }) }
  Task.detached { await inlining() }
  Task.detached { await sleepOldStyle() }
  Task.detached { await sleepWithTolerance() }
  Task.detached { await bindChildren() }
  Task.detached { await runThrowingGroup() }
  Task.detached { await runDiscardingGroup() }
  Task.detached { await inDictionary() }
  Task.detached { await inVariable() }
  Task.detached { await inMemoryOfC() }
  Task.detached { await inMapping() }
  Task.detached { await inSharedMemory() }
  Task.detached { await inMappedFile() }
  Task.detached { await inPosixTimer() }
  Task.detached { await asNumber() }
  Task.detached { await onStack() }
  Task.detached { await inQueue() }
  Task.detached { await inTimer() }
  Task.detached { await behindWeak() }
  Task.detached { await behindUnretained() }
  Task.detached { await behindEpoll() }
  Task.detached { await cancelChildLater() }
  Task.detached { await onCustomExecutor() }
  awaitIdleThreads()
  for task in cancelled { task.cancel() }
  for _ in 0..<2 { Task { @MainActor in await draw() } }
}
