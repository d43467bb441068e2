// No compiler takes a newline in a name, so the test writes its text over each run of Qs.

import Glibc

#sourceLocation(file:"QQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQ.swift",line:1)
final class QQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQ {
  var aQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQ: AnyObject?
  var text = "QQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQ"
}

var bQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQ: [String: AnyObject] = [:]

@inline(never) func cQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQ(_ pairs: Int) {
  let object = QQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQ()
  for _ in 0..<pairs { Unmanaged.passRetained(object).release() }
  object.aQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQ = object
  bQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQ[object.text] = QQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQ()
}
#sourceLocation()

pause("ready")
cQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQ(Int(CommandLine.arguments[1])!)
pause("done")
