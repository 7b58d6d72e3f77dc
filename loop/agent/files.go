package agent

import (
	"os"
	"strings"

	"github.com/tailscale/hujson"
	"github.com/tidwall/gjson"

	"ralph/loop/textfile"
)

// maxFileSize is the size of the largest settings file, login or log of a CLI that ralph reads.
const maxFileSize = 4 << 20

// readSmall returns the content of a file. It returns nothing if the file is missing or too large, or if it is not a
// regular file: reading a pipe could block for ever.
func readSmall(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return nil
	}
	data, _ := os.ReadFile(path)
	return data
}

// readJSON returns the JSON value in a file. The value is empty if [readSmall] cannot read the file.
func readJSON(path string) jsonValue {
	return jsonValue(strings.TrimSpace(textfile.Decode(readSmall(path))))
}

// readSettings reads a JSON file that may have comments. The result is empty if [readSmall] cannot read the file.
func readSettings(path string) gjson.Result { return parseSettings(readSmall(path)) }

// parseSettings parses JSON that may have comments.
func parseSettings(data []byte) gjson.Result {
	standard, _ := hujson.Standardize([]byte(textfile.Decode(data)))
	return gjson.ParseBytes(standard)
}
