// Usage: workload SCENARIO [ARGUMENT...]. Each scenario is set up, and then does its known work.
import Glibc

func prepare(_ scenario: String, _ arguments: [String]) -> () -> Void {
  let number = arguments.first.flatMap { Int($0) } ?? 0
  let early = pinned(Early())
  switch scenario {
  case "pairs":
    let counted = pinned(Counted())
    return { direct_pairs(counted, number) }
  case "entry-points": return everyEntryPoint()
  case "lifetimes": return lifetimes
  case "loads": return parallelLoads()
  case "threads": return manyThreads()
  case "last-moment": return { lastMoment(Set<UInt8>()) }
  case "types":
    return { for object in distinctObjects(Early.self, number) { direct_pairs(object, 1) } }
  case "timed": return timedCalls(types: number, pairs: Int(arguments[1])!)
  case "timed-diluted":
    return {
      timeOnDemand(units: number) {
        for _ in 0..<number {
          direct_pairs(early, 1)
          for _ in 0..<300 { escape(drand48()) }
        }
      }
    }
  case "garbage": return { direct_garbage(metadata(Pair<Int, Int>.self), number) }
  case "unmapped": return direct_unmapped
  case "busy": return { while true { direct_pairs(early, 1000) } }
  case "steady":
    return {
      while true {
        direct_pairs(early, 10)
        usleep(10000)
      }
    }
  case "exec", "exec-from-thread":
    return {
      direct_pairs(early, 100)
      execSelf(arguments, fromThread: scenario != "exec")
    }
  case "fork":
    return {
      let child = direct_fork()
      direct_pairs(early, child == 0 ? 30 : 500)
      if child == 0 { _exit(0) }
      waitpid(child, nil, 0)
    }
  case "fork-early":
    if direct_fork() == 0 {
      _ = readLine()
      _exit(0)
    }
    return {}
  case "confined":
    stress_confine()
    return { direct_pairs(early, 40) }
  case "fork-in-handler": return { stress_fork_at_each_step(early) }
  case "storm": return storm()
  case "weak-race": return weakRace
  case "park": return parkOnDemand()
  case "mix": return mix()
  case "arithmetic": return { while true { escape(drand48()) } }
  case "short-threads":
    let objects = distinctObjects(Early.self, 16).map(Optional.some)
    return { stress_short_threads(objects, objects.count, number) }
  case "timed-threads": return timedThreads(number, pairs: Int(arguments[1])!)
  case "timed-pause":
    stress_spin(early, Int32(number))
    return { while readLine() != nil { say("\(stress_longest_pause())") } }
  case "status": return { exit(Int32(number)) }
  case "identity":
    return { say("\(getuid()) \(getgid()) \(String(cString: getenv("HOME")))") }
  default: fatalError("no scenario \(scenario)")
  }
}

let work = prepare(CommandLine.arguments[1], Array(CommandLine.arguments.dropFirst(2)))
pause("ready")
work()
pause("done")
_exit(0)
