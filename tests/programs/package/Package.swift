// swift-tools-version:6.0
import PackageDescription

let package = Package(
  name: "Sample",
  targets: [
    .target(name: "Library"),
    .executableTarget(name: "App", dependencies: ["Library"]),
    .testTarget(name: "LibraryTests", dependencies: ["Library"]),
  ]
)
