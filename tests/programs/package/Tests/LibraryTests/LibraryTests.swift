import Library
import Testing
import XCTest

final class WithXCTest: XCTestCase {
  func testMakes() {
    XCTAssertEqual(make(45, of: Bool.self).count, 45)
  }
}

@Test func withSwiftTesting() {
  #expect(make(67, of: String.self).count == 67)
}
