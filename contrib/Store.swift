// The program of the guides in docs/: a service with one of each fault that rcprobe finds.
// It serves 1,000 requests, and as many again at each SIGUSR1. With --once, it exits instead.
import Dispatch
import Glibc

final class Cache {
  var pages: [Int: [UInt8]] = [:]

  func render(page: Int) {
    pages[page] = [UInt8](repeating: 1, count: 32_000)
  }
}

final class Sales {
  var totals = [Int](repeating: 0, count: 200_000)

  func record(product: Int) {
    var updated = totals
    updated[product % updated.count] += 1
    totals = updated
  }
}

final class Connection {
  var input = [UInt8](repeating: 1, count: 8_000)
  var onClose: (() -> Void)?

  init() { onClose = { self.input = [] } }
}

final class Session {}

func register(_ session: Session) -> Unmanaged<Session> {
  Unmanaged.passRetained(session)
}

func checkOut(request: Int) {
  let handle = register(Session())
  let receipt = UnsafeMutablePointer<UInt8>.allocate(capacity: 1_000)
  if request % 10 == 0 { return }
  receipt.deallocate()
  handle.release()
}

actor Stock {
  var waiter: UnsafeContinuation<Void, Never>?
  var waits = 0

  func waitForDelivery() async {
    waits += 1
    await withUnsafeContinuation { waiter = $0 }
  }
}

let cache = Cache()
let sales = Sales()
let stock = Stock()

func serve(request: Int) {
  cache.render(page: request)
  sales.record(product: request)
  checkOut(request: request)
  let connection = Connection()
  if request % 2 == 0 { connection.onClose = nil }
  if request % 50 == 0 { Task.detached { await stock.waitForDelivery() } }
}

func settle(waits: Int) {
  let done = DispatchSemaphore(value: 0)
  Task.detached {
    while await stock.waits < waits { await Task.yield() }
    done.signal()
  }
  done.wait()
}

var signals = sigset_t()
var received: Int32 = 0
sigaddset(&signals, SIGUSR1)
sigprocmask(SIG_BLOCK, &signals, nil)
for served in stride(from: 1_000, to: Int.max, by: 1_000) {
  for request in served - 1_000..<served { serve(request: request) }
  settle(waits: served / 50)
  print("\(served) requests served")
  fflush(nil)
  if CommandLine.arguments.contains("--once") { break }
  sigwait(&signals, &received)
}
