// Four dictionaries of over 600 MB each, of which only a few pages are ever touched.

import Glibc

final class Item {}

struct Row {
  var item = Item()
  var numbers = SIMD16<Int>()
}

var tables = (0..<4).map { _ in [Int: Row](minimumCapacity: 3_000_000) }

for key in 0..<12 { tables[key % 4][key] = Row() }
print("ready")
fflush(nil)
_ = readLine()
