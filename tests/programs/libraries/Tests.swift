// XCTest keeps every test case, and so its properties, until the process ends.
#if WITH_FOUNDATION
  import XCTest

  final class Model {
    var onChange: (() -> Void)?
    init(leaking: Bool) { if leaking { onChange = { escape(self) } } }
  }

  final class ModelTests: XCTestCase {
    var model: Model!

    override func setUp() { model = Model(leaking: getenv("LEAK") != nil) }
    func testOne() {
      XCTAssertNotNil(model)
      if getenv("LOSE") != nil { escape(Unmanaged.passRetained(Linked())) }
    }
    func testTwo() {
      let done = expectation(description: "done")
      DispatchQueue.global().async { done.fulfill() }
      wait(for: [done], timeout: 600)
      addTeardownBlock { escape(self) }
    }
  }

  func runTests() {
    let tests = [("testOne", ModelTests.testOne), ("testTwo", ModelTests.testTwo)]
    XCTMain([testCase(tests)], arguments: [CommandLine.arguments[0]])
  }
#endif
