import Dispatch
import Glibc

@inline(never) @_optimize(none) func escape<T>(_ value: T) {}

let scenario = CommandLine.arguments[1]
switch scenario {
case "cycles": for _ in 0..<3 { makeCycles() }
case "held": for _ in 0..<3 { holdObjects() }
case "groups": for _ in 0..<50 { loseGroup() }
#if WITH_FOUNDATION
  case "timers": for _ in 0..<50 { startPolling() }
  case "healthy", "busy": runHealthy(forever: scenario == "busy")
  case "xctest": runTests()
#endif
default: fatalError("no such scenario")
}
// A timer passes through Dispatch's manager thread behind all that it still had to do.
let settled = DispatchSemaphore(value: 0)
queue.asyncAfter(deadline: .now() + .milliseconds(1)) { settled.signal() }
settled.wait()
queue.sync {}
print("ready")
fflush(nil)
_ = readLine()
