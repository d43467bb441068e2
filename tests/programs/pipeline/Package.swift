// swift-tools-version:5.9
import PackageDescription

let package = Package(name: "Pipeline", targets: [.executableTarget(name: "Pipeline")])
