// heap SCENARIO [NUMBER] [WORD]: builds a heap, waits if PAUSE is set, and exits without freeing it.

import Glibc

func run(_ scenario: String, _ number: Int, _ word: String) {
  switch scenario {
  case "leaks": leakEveryWay(times: number)
  case "tail": leakThroughATail()
  case "keepers": keepEveryWay()
  case "random": makeRandomGraph(seed: UInt64(number), count: 400)
  case "rings": makeRings(count: number, strength: word)
  case "sparse": freeAllButTen()
  case "growth": grow(by: 10)
  case "churn": for seed in 0..<number { _ = Thread { churn(seed: UInt64(seed)) } }
  case "list": makeList(count: number)
  case "dictionary": makeDictionary(count: number)
  case "tangle": makeTangle(count: number)
  default: fatalError("no scenario \(scenario)")
  }
}

/// Until every other thread sleeps, which a task's does once the task is suspended or finished.
func awaitIdleTasks() {
  func isBusy(_ thread: String) -> Bool {
    guard let file = fopen("/proc/self/task/\(thread)/stat", "r") else { return false }
    defer { fclose(file) }
    while fgetc(file) != UInt8(ascii: ")") && feof(file) == 0 {}
    return fgetc(file) >= 0 && fgetc(file) != UInt8(ascii: "S")
  }
  var busy = 2
  while busy > 1, let threads = opendir("/proc/self/task") {
    usleep(1000)
    busy = 0
    while let entry = readdir(threads) {
      let name = withUnsafeBytes(of: entry.pointee.d_name) {
        String(decoding: $0.prefix { $0 != 0 }, as: UTF8.self)
      }
      if Int(name) != nil && isBusy(name) { busy += 1 }
    }
    closedir(threads)
  }
}

@_silgen_name("fork") func forkProcess() -> pid_t

let words = CommandLine.arguments + ["", ""]
// On a thread that then ends, so that no stack has stale pointers.
Thread { [words] in run(words[1], Int(words[2]) ?? 0, words[3]) }.join()
if words[1] != "churn" { awaitIdleTasks() }
pause("ready")
switch words[3] {
case "timed": reportPauses()
case "spin", "sleep": pointToARing(busy: words[3] == "spin")
case "more":
  grow(by: Int(words[2])!)
  awaitIdleTasks()
  pause("done")
case "fork": if forkProcess() > 0 { wait(nil) }
case "exec":
  _ = Thread { sleep(3600) }
  execv("/bin/true", [strdup("true"), nil])
case "fail": exit(7)
case "crash": abort()
case "from-thread": Thread { exit(0) }.join()
case "without-main":
  _ = Thread { usleep(50_000) }
  pthread_exit(nil)
default: break
}
