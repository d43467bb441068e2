// Classes that descend from one another, and a table with a secret key. Usage: budgets COUNT
import Glibc

class Animal {}
class Dog: Animal {}
final class Puppy: Dog {}
final class Cat: Animal {}
final class Fish: Animal {}

class Store<Key, Value> {}
class Cache<Value>: Store<String, [Value]> {}
final class CatCache: Cache<Cat> {}

struct Point {}
enum Mode { case on }
protocol Shape {}

final class Session {
  let token: String
  let note = "note_" + String(0x7e57_0000_0000, radix: 16)
  let pets: [Animal] = (0..<100).map { _ in Animal() }

  init(token: String) { self.token = token }
}

nonisolated(unsafe) var kept: [AnyObject] = []
nonisolated(unsafe) var sessions: [String: Session] = [:]
nonisolated(unsafe) var revoked: Set<String> = []
nonisolated(unsafe) var uses: [[String]: Int] = [:]

func token(_ number: Int) -> String {
  "token_\(number)_" + String(0x51ab_cdef_0123_4567, radix: 16)
}

escape([Point.self, Mode.self, Shape.self] as [Any.Type])
pause("ready")
if CommandLine.arguments[1] == "secret" {
  let session = Session(token: token(1))
  sessions[session.token] = session
  revoked.insert(token(2))
  uses[[token(3)]] = 1
}
for _ in 0..<(Int(CommandLine.arguments[1]) ?? 0) {
  kept += [Dog(), Puppy(), Puppy(), Cat(), CatCache(), Cache<Int>(), Cache<Int>()]
}
pause("done")
_exit(0)
