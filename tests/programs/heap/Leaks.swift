// One class for each way of leaking. Every cycle runs through its field `link`.

import Dispatch
import Resilient
import Synchronization

#if WITH_FOUNDATION
  import Foundation
#endif

protocol Delegate: AnyObject {}
protocol Payload {}
protocol Keyed { associatedtype Key }

class Identity: Hashable, @unchecked Sendable {
  static func == (left: Identity, right: Identity) -> Bool { left === right }
  func hash(into hasher: inout Hasher) { hasher.combine(ObjectIdentifier(self)) }
}

struct Inner {
  var flag = false
  var object: AnyObject?
}

struct Outer {
  var byte: UInt8 = 1
  var inner = Inner()
}

struct Small: Payload { let object: AnyObject }
struct Large: Payload {
  var numbers = (1, 2, 3, 4)
  let object: AnyObject
}

struct Failure: Error, @unchecked Sendable { let object: AnyObject }
struct ByObject: Keyed { typealias Key = AnyObject }

enum OnePayload {
  case idle, done
  case busy(Int8, AnyObject)
}

enum SpareBits {
  case first(Identity)
  case second(AnyObject)
  case text(String)
  case pair(left: Bool, right: Identity)
  case nothing
}

enum TagByte {
  case number(Int)
  case object(AnyObject)
}

enum Nested {
  case inner(SpareBits)
  case other(SpareBits)
  case nothing
}

enum Either<Left, Right> {
  case left(Left)
  case right(Right)
}

indirect enum Chain {
  case end(AnyObject)
  case more(Chain)
}

class Base { var link: AnyObject? }

enum Leak {
  final class Field { var link: Field? }
  final class Pair { var link: Partner? }
  final class Partner { var owner: Pair? }
  final class Inherited: Base { var own = 1 }
  final class Lazy { lazy var link: AnyObject = self }
  final class CapturedSelf { var link: (() -> Void)? }
  final class Captures { var link: (() -> Void)? }
  final class CapturedVariable { var link: (() -> Void)? }
  final class GenericContext { var link: (() -> Void)? }
  final class GenericVariable { var link: (() -> Void)? }
  final class AsyncClosure: Identity, @unchecked Sendable { var link: (() async -> Void)? }
  final class ClosureArray { var link: [() -> Void] = [] }
  final class WorkItem { var link: DispatchWorkItem? }
  final class Block { var link: (@convention(block) () -> Void)? }
  final class InArray { var link: [InArray] = [] }
  final class InStructArray { var link: [Outer] = [] }
  final class InTupleArray { var link: [(Int8, object: AnyObject)] = [] }
  final class InSlice { var link: ArraySlice<InSlice> = [] }
  final class DictionaryValue { var link: [String: DictionaryValue] = [:] }
  final class DictionaryKey: Identity, @unchecked Sendable { var link: [DictionaryKey: Int] = [:] }
  final class InSet: Identity, @unchecked Sendable { var link: Set<InSet> = [] }
  final class InAny { var link: Any = 0 }
  final class InAnyHashable: Identity, @unchecked Sendable { var link: AnyHashable = 0 }
  final class InlineExistential { var link: (any Payload)? }
  final class BoxedExistential { var link: (any Payload)? }
  final class ClassExistential: Delegate { var link: (any Delegate)? }
  final class ConstrainedExistential { var link: (any Collection<AnyObject>)? }
  final class InOnePayload { var link = OnePayload.idle }
  final class InSpareBits: Identity, @unchecked Sendable { var link = SpareBits.nothing }
  final class InOptionalEnum { var link: SpareBits?? }
  final class InTagByte { var link = TagByte.number(0) }
  final class InNestedEnum { var link = Nested.nothing }
  final class InGenericEnum { var link = Either<Int, AnyObject>.left(0) }
  final class InIndirectEnum { var link: Chain? }
  final class InResult { var link: Result<Int, any Error> = .success(0) }
  final class InError { var link: (any Error)? }
  final class InStruct { var link = Outer() }
  final class Generic<Value> {
    var byte: UInt8 = 0
    var link: Value?
  }
  final class Associated<Value: Keyed> { var link: Value.Key? }
  final class ResilientChild: Evolving { var link: AnyObject? }
  final class ResilientField { var link = Sealed() }
  final class ResilientEnum { var link = Variant.nothing }
  #if compiler(>=6.2)
    final class InInlineArray { var link: InlineArray<3, AnyObject?> = [nil, nil, nil] }
  #endif
  final class InMutex: Sendable { let link = Mutex<InMutex?>(nil) }
  final class TaskResult: Identity, @unchecked Sendable { var link: Task<TaskResult, Never>? }
  final class AlsoWeak { var link: AlsoWeak? }
  actor Actor { nonisolated(unsafe) var link: Actor? }
  #if WITH_FOUNDATION
    final class Cocoa: NSObject { var link: AnyObject? }
  #endif
}

@inline(never) @_optimize(none) func capturing<Value>(_ value: Value) -> () -> Void {
  let byte = Int8(3)
  return { escape((byte, value)) }
}

@inline(never) @_optimize(none) func capturingVariable<Value>(_ value: Value) -> () -> Void {
  var variable: Value?
  let closure = { escape(variable) }
  variable = value
  return closure
}

@inline(never) @_optimize(none) func leak<Object>(_ object: Object, _ tie: (Object) -> Void) {
  tie(object)
}

weak var watched: Leak.AlsoWeak?

func leakThroughFields() {
  leak(Leak.Field()) { $0.link = $0 }
  leak(Leak.Pair()) {
    $0.link = Leak.Partner()
    $0.link?.owner = $0
  }
  leak(Leak.Inherited()) { $0.link = $0 }
  leak(Leak.Lazy()) { escape($0.link) }
  leak(Leak.InStruct()) { $0.link.inner.object = $0 }
  leak(Leak.Generic<Outer>()) { $0.link = Outer(inner: Inner(object: $0)) }
  leak(Leak.Associated<ByObject>()) { $0.link = $0 }
  leak(Leak.ResilientChild()) { $0.link = $0 }
  leak(Leak.ResilientField()) { $0.link.object = $0 }
  leak(Leak.InMutex()) { object in object.link.withLock { $0 = object } }
  leak(Leak.Actor()) { $0.link = $0 }
  leak(Leak.AlsoWeak()) {
    $0.link = $0
    watched = $0
  }
  leak(Leak.TaskResult()) { object in
    object.link = Task.detached { object }
  }
  #if WITH_FOUNDATION
    leak(Leak.Cocoa()) { $0.link = $0 }
  #endif
}

func leakThroughClosures(_ number: Int) {
  leak(Leak.CapturedSelf()) { object in object.link = { escape(object) } }
  leak(Leak.Captures()) { object in
    let text = String(repeating: "x", count: 20 + number)
    object.link = { escape((number, text, object)) }
  }
  leak(Leak.CapturedVariable()) { object in
    var variable: AnyObject?
    object.link = { variable = variable ?? object }
    object.link?()
  }
  leak(Leak.GenericContext()) { $0.link = capturing(Large(object: $0)) }
  leak(Leak.GenericVariable()) { $0.link = capturingVariable(Small(object: $0)) }
  leak(Leak.AsyncClosure()) { object in object.link = { escape((object, number)) } }
  leak(Leak.ClosureArray()) { object in object.link = [{}, { escape(object) }] }
  leak(Leak.WorkItem()) { object in object.link = DispatchWorkItem { escape(object) } }
  leak(Leak.Block()) { object in object.link = { escape(object) } }
}

func leakThroughCollections() {
  leak(Leak.InArray()) { $0.link = [$0] }
  leak(Leak.InStructArray()) { $0.link = [Outer(), Outer(inner: Inner(object: $0))] }
  leak(Leak.InTupleArray()) { $0.link = [(1, $0)] }
  leak(Leak.InSlice()) { $0.link = [$0, $0][1...] }
  leak(Leak.DictionaryValue()) { $0.link["me"] = $0 }
  leak(Leak.DictionaryKey()) { $0.link[$0] = 1 }
  leak(Leak.InSet()) { $0.link.insert($0) }
  #if compiler(>=6.2)
    leak(Leak.InInlineArray()) { $0.link[2] = $0 }
  #endif
}

func leakThroughExistentials() {
  leak(Leak.InAny()) { $0.link = $0 }
  leak(Leak.InAnyHashable()) { $0.link = $0 }
  leak(Leak.InlineExistential()) { $0.link = Small(object: $0) }
  leak(Leak.BoxedExistential()) { $0.link = Large(object: $0) }
  leak(Leak.ClassExistential()) { $0.link = $0 }
  leak(Leak.ConstrainedExistential()) { $0.link = [$0 as AnyObject] }
  leak(Leak.InError()) { $0.link = Failure(object: $0) }
}

func leakThroughEnums() {
  leak(Leak.InOnePayload()) { $0.link = .busy(1, $0) }
  leak(Leak.InSpareBits()) { $0.link = .pair(left: true, right: $0) }
  leak(Leak.InOptionalEnum()) { $0.link = .second($0) }
  leak(Leak.InTagByte()) { $0.link = .object($0) }
  leak(Leak.InNestedEnum()) { $0.link = .other(.second($0)) }
  leak(Leak.InGenericEnum()) { $0.link = .right($0) }
  leak(Leak.InIndirectEnum()) { $0.link = .more(.end($0)) }
  leak(Leak.InResult()) { $0.link = .failure(Failure(object: $0)) }
  leak(Leak.ResilientEnum()) { $0.link = .object($0) }
}

final class Buffer: ManagedBuffer<Int, AnyObject> {}

func leakThroughATail() {
  leak(Buffer.create(minimumCapacity: 1) { _ in 1 }) { buffer in
    buffer.withUnsafeMutablePointerToElements { $0.initialize(to: buffer) }
  }
}

func leakEveryWay(times: Int) {
  for number in 0..<times {
    leakThroughFields()
    leakThroughClosures(number)
    leakThroughCollections()
    leakThroughExistentials()
    leakThroughEnums()
  }
}
