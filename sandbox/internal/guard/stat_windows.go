package guard

import "io/fs"

func identity(string) string { return "" }

func changed(info fs.FileInfo) int64 { return info.ModTime().UnixNano() }
