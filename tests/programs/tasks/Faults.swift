// Tasks that nothing can resume, and the other findings.
import Dispatch
import Glibc

@inline(never) func dropChecked(_ payload: Payload) async {
  await withCheckedContinuation { (continuation: Checked) in  // line: dropChecked
    DispatchQueue.global().async { escape(continuation) }
  }
  escape(payload)
}

@inline(never) func dropUnchecked() async {
  await lose()
  stay()
}

let pending = Locked([Int: Unchecked]())

@inline(never) func dropFromDictionary(_ key: Int) async {
  await withUnsafeContinuation { continuation in pending.with { $0[key] = continuation } }
  stay()
}

@inline(never) func keepOnlyItself() async {
  await Request().wait()
  stay()
}

/// As uninitialised memory may have it.
@_optimize(none) func leaveStaleCopy<Value>(of value: Value) {
  let block = calloc(1, 200)!
  withUnsafeBytes(of: value) { block.copyMemory(from: $0.baseAddress!, byteCount: 8) }
  escape(block)
}

@inline(never) @_optimize(none) func dropWithStaleAddress() async {
  await withCheckedContinuation { (_: Checked) in stay() }
  stay()
}

@inline(never) func keepWithStaleCopy() async {
  let request = Request()
  await withCheckedContinuation { (continuation: Checked) in
    request.reply = continuation
    leaveStaleCopy(of: continuation)
  }
  escape(request)
}

@_silgen_name("syscall")
func systemCall(_ number: Int, _ entries: Int, _ parameters: UnsafeMutableRawPointer) -> Int

/// Makes a place in which a continuation could be without being seen.
func makeUnseenPlace(_ kind: String) {
  let size = 4 << 20
  let ioUringSetup = 425
  if kind == "io_uring" {
    precondition(systemCall(ioUringSetup, 1, calloc(1, 256)) >= 0)
  } else {
    memset(mmap(nil, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), 1, size)
  }
}

@inline(never) func dropWithHandle() async {
  await lose()
  stay()
}

nonisolated(unsafe) var globalHandle: Task<Void, Never>?

@inline(never) func dropWithGlobalHandle() async {
  await lose()
  stay()
}

@inline(never) func dropInChild() async {
  async let child: Void = lose()
  await child
  stay()
}

@inline(never) func dropInGroup() async {
  await withDiscardingTaskGroup { group in
    for _ in 0..<2 { group.addTask { await lose() } }
  }
  stay()
}

/// On a thread that ends, so that no stack that lasts has a stale copy of a handle.
func onOwnThread(_ body: @escaping () -> Void) {
  Thread(body).join()
}

@MainActor func startAbandoned() async {
  onOwnThread {
    for _ in 0..<40 { Task.detached { await dropChecked(Payload()) } }
    for _ in 0..<20 { Task.detached { await dropUnchecked() } }
    for key in 0..<6 { Task.detached { await dropFromDictionary(key) } }
    for _ in 0..<7 { Task.detached { await keepOnlyItself() } }
    for _ in 0..<3 { handles.with { $0.append(Task.detached { await dropWithHandle() }) } }
    for _ in 0..<4 { Task.detached { await consume(AsyncStream { _ in }) } }
    for _ in 0..<5 { Task.detached { await connection() } }
    globalHandle = Task.detached { await dropWithGlobalHandle() }
    Task.detached { await join(Task.detached { await lose() }) }
    Task.detached { await untilCancelled() }
    leaveStaleCopy(of: Task.detached { await dropWithStaleAddress() })
    Task.detached { await keepWithStaleCopy() }
    Task.detached { await dropInChild() }
    Task.detached { await dropInGroup() }
  }
  awaitIdleThreads()
  onOwnThread { pending.with { pending in for key in 0..<6 { pending[key] = nil } } }
}

let ring = Locked([Task<Void, Never>]())

@inline(never) func awaitNext(_ index: Int) async {
  while ring.with({ $0.count }) % 3 != 0 { await Task.yield() }
  await ring.with { $0[index] }.value
  stay()
}

let never = DispatchSemaphore(value: 0)

@inline(never) func waitForSignal() {
  never.wait()  // line: waitForSignal
  stay()
}

actor Ledger {
  @inline(never) func reconcile() {
    waitForSignal()
    stay()
  }

  @inline(never) func post() { stay() }
}

let ledger = Ledger()

@inline(never) func closeBooks() async {
  await ledger.reconcile()
  stay()
}

@inline(never) func pay() async {
  await ledger.post()
  stay()
}

@inline(never) func work() async { stay() }

@inline(never) func serve() async {
  await withTaskGroup(of: Void.self) { group in
    for _ in 0..<500 { group.addTask { await work() } }
    await park()
  }
  stay()
}

/// On one CPU the actor's task takes the whole pool, so the others get there first.
@MainActor func startStuck() async {
  ring.with { ring in
    for index in 0..<3 { ring.append(Task.detached { await awaitNext((index + 1) % 3) }) }
  }
  Task.detached { await serve() }
  awaitIdleThreads()
  Task.detached(priority: .background) { await closeBooks() }
  awaitIdleThreads()
  for _ in 0..<25 { Task.detached { await pay() } }
}

@inline(never) func forward() async {
  var ends: [Int32] = [0, 0]
  pipe(&ends)
  write(ends[1], calloc(1, 1 << 20), 1 << 20)  // line: forward
  stay()
}

@inline(never) func handleUpload() async {
  await forward()  // line: handleUpload
  stay()
}

func startBlockers() {
  for _ in 0..<sysconf(Int32(_SC_NPROCESSORS_CONF)) + 5 { Task.detached { await handleUpload() } }
}
