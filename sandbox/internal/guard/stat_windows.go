package guard

func identity(string) string { return "" }
