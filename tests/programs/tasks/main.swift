// Usage: tasks SCENARIO [ARGUMENT]. It prints "ready" once its tasks are in place, and then blocks
// the main actor. For each line of input it sets the scenario up once more, and prints "done".
import Glibc

let words = CommandLine.arguments

@MainActor func setUp() async {
  switch words[1] {
  case "healthy": await startHealthy()
  case "abandoned": await startAbandoned()
  case "unseen":
    makeUnseenPlace(words[2])
    await startAbandoned()
  case "stuck": await startStuck()
  case "pool": startBlockers()
  case "load": startLoad()
  case "trees": startTrees(words[2])
  case "many": startMany(Int(words[2])!)
  default: fatalError("no such scenario")
  }
  if words[1] != "load" { awaitIdleThreads() }
}

await setUp()
say("ready")
while readLine() != nil {
  await setUp()
  say("done")
}
exit(0)
