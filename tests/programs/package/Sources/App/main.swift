import Library

print("made \(make(123, of: Int.self).count)")
