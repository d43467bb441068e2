// Retains one instance of each of many classes a different number of times, and prints that
// number with the name that the runtime itself gives the class.
import Dispatch
import Foundation

class Plain {}
final class Größe {}
final class 猫<T> {}
class Generic<T> {
  final class Inner<U> {}
  final class Flat {}
  struct Value { final class Deep<V> {} }
}
final class Derived<A, B>: Generic<B> { var field: A? }
final class Resilient<T>: NSObject {}
final class FromFoundation: JSONDecoder, @unchecked Sendable {}
actor Worker<T> {}
private final class Hidden { final class Nested {} }
final class Packed<each T> {}
final class Mixed<A, each T> { final class Inner<each U> {} }
final class Constrained<K: Hashable, V: Collection> {}
enum Space { final class Member {} }
struct Failure: Error {}
protocol Walks {}
protocol Swims: AnyObject {}
protocol Holds<Item> { associatedtype Item }
extension Int: Walks {}

extension Array { final class Added<X> {} }
extension Array where Element == Int { final class Fixed {} }
extension Dictionary where Key == String { final class Half<Z> {} }
extension Generic where T: Walks { final class Conditional {} }
extension Generic.Inner where U: Walks { final class Twice {} }
extension Int { final class OnInt {} }
extension Date { final class OnDate {} }

func packed<each T>(_: repeat each T) -> AnyObject { Packed<repeat each T>() }

func local() -> AnyObject {
  final class Local<T> {}
  return Local<Bool>()
}

typealias Owning = (consuming String, __shared String, inout Int, Int...) -> Void
typealias Sending = (sending Plain) -> sending Plain
typealias Isolated = (isolated any Actor) -> Void
typealias Both = Walks & Swims

#if compiler(>=6.2)
  final class `with space` {}
  final class Sized<let count: Int> {}
  typealias Negative = Sized<-3>

  let recent: [AnyObject] = [
    `with space`(), Sized<3>(), Negative(), Generic<InlineArray<3, Int>>(),
  ]
#else
  let recent: [AnyObject] = []
#endif

let objects: [AnyObject] = [
  Plain(), Größe(), 猫<Größe>(), Generic<Int>.Inner<String>(),
  Generic<Int>.Flat(), Generic<Int>.Value.Deep<Bool>(), Derived<Int8, [Plain]>(),
  Resilient<Date>(), FromFoundation(), Worker<Int?>(), Hidden(), Hidden.Nested(), local(),
  Space.Member(), Packed<Int, String>(), packed(), Mixed<Int, Bool>.Inner<Int, Plain>(),
  Constrained<String, [Int]>(), [Int].Added<Bool>(), [Int].Fixed(),
  [String: Int].Half<Bool>(), Generic<Int>.Conditional(), Generic<Bool>.Inner<Int>.Twice(),
  Int.OnInt(), Date.OnDate(), NSLock(), Generic<[String: [Int?]]>(), Generic<Hidden>(),
  Generic<Void>(), Generic<(Int, label: String, größe: Bool)>(), Generic<Owning>(),
  Generic<Sending>(), Generic<Isolated>(), Generic<(Int, String) async throws -> Int?>(),
  Generic<@Sendable (Int) throws(Failure) -> Void>(), Generic<@MainActor (inout Int) -> Void>(),
  Generic<@convention(c) (Int32) -> Void>(), Generic<@isolated(any) () -> Void>(),
  Generic<((Int, Int)) -> (Int) -> Int>(), Generic<Any>(), Generic<AnyObject>(),
  Generic<any Walks>(), Generic<any Swims>(), Generic<any Both>(), Generic<any Plain & Walks>(),
  Generic<any Walks & AnyObject>(), Generic<any Error>(), Generic<any Hashable & Codable>(),
  Generic<any Holds<Int>>(), Generic<any Collection<String>>(), Generic<Int.Type>(),
  Generic<any Walks.Type>(), Generic<(any Walks).Type>(), Generic<(any Both).Type>(),
  Generic<any Both.Type>(), Generic<(() -> Int).Type>(),
  Generic<pthread_attr_t>(), Generic<KeyPath<String, Int>>(),
]

final class Node {}

indirect enum Tree {
  case leaf
  case branch(Tree, Int)
}

struct Large: Walks {
  var words = (0, 0, 0, 0, 0)
}

@inline(never) @_optimize(none) func erase<T>(_ value: T) -> Any { value }

@inline(never) @_optimize(none) func makeOthers<T: Collection>(
  _ items: T, _ node: Node, _ table: [String: [Node]], _ callback: @escaping (Int) throws -> Date
) {
  var counter: Int16 = 0
  let label = (count: Int8(1), node: node)
  escape({ escape((node, table)) })
  escape({ escape((callback, label)) })
  escape({ [weak node] in escape((node, table)) })
  escape({ [unowned node] in escape((node, table)) })
  escape({ escape((items, node)) })
  escape({ counter += 1 })
  escape(Tree.branch(.leaf, 1))
  escape(erase(Large()))
  for _ in 0..<7 { escape(Failure() as any Error) }
  let finished = DispatchSemaphore(value: 0)
  Task.detached { finished.signal() }
  finished.wait()
}

let pointers = (objects + recent).map(pinned)
for (index, object) in (objects + recent).enumerated() {
  say("\(index + 1000)\t\(_typeName(type(of: object), qualified: true))")
}
pause("ready")
for (index, pointer) in pointers.enumerated() {
  direct_pairs_n(pointer, UInt32(index + 1000))
}
makeOthers([1], Node(), [:], { _ in Date() })
pause("done")
_exit(0)
