// Built with library evolution, so that its clients learn its layouts only at run time.

open class Evolving {
  public var padding = 1.5
  public var inherited: AnyObject?
  public init() {}
}

public struct Sealed {
  var flag = true
  public var object: AnyObject?
  public init() {}
}

public enum Variant {
  case number(Int)
  case object(AnyObject)
  case nothing
}
