package githubtest

import (
	"net/http"
	"strconv"
)

// issue is an issue, or a pull request.
type issue struct {
	number              int
	author, title, body string
	state               string
	pull                *pull
}

// maxText is how many characters a description or a comment may have.
const maxText = 65_536

func (s *Server) add(i *issue) {
	s.issues = append(s.issues, i)
	i.number, i.state = len(s.issues), "open"
}

// about makes a handler for a path that has the number of an issue or a pull request.
func (s *Server) about(handle func(*http.Request, *issue) reply) func(*http.Request) reply {
	return func(r *http.Request) reply {
		number, _ := strconv.Atoi(r.PathValue("number"))
		if number < 1 || number > len(s.issues) {
			return refuse(http.StatusNotFound, "Not Found")
		}
		return handle(r, s.issues[number-1])
	}
}
