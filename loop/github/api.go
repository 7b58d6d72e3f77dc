package github

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/textproto"
	"net/url"
	"strings"

	"ralph/loop"
)

// Repo is one repository on GitHub.
type Repo struct {
	client Client
	// host is that of its pages, and name is OWNER/NAME.
	host, name string
}

// At returns the repository that has the page at address.
func (c Client) At(address string) (Repo, error) {
	page, err := url.Parse(address)
	if err != nil || strings.Count(page.Path, "/") < 2 {
		return Repo{}, loop.Errorf("gh gave %q, which is no address on GitHub", loop.Headline(address))
	}
	return Repo{c, page.Host, strings.Join(strings.Split(page.Path, "/")[1:3], "/")}, nil
}

// path is that of one of the repository's resources in the REST API.
func (r Repo) path(resource string) string { return "repos/" + r.name + "/" + resource }

// reply is GitHub's answer to one request.
type reply struct {
	header http.Header
	body   []byte
}

// send makes one request of the API. Unless payload is nil, it is sent as JSON.
func (r Repo) send(ctx context.Context, method, path string, payload any) (reply, error) {
	args := []string{"api", "--include", "--hostname=" + r.host, "--method=" + method, path}
	var input []byte
	if payload != nil {
		input, _ = json.Marshal(payload) // payloads are plain structs
		args = append(args, "--input=-")
	}
	out, err := r.client.run(ctx, string(input), args...)
	answer := readReply(out)
	if met, ok := errors.AsType[*setback](err); ok {
		met.wait = askedWait(answer.header)
	}
	return answer, err
}

// readReply splits what `gh api --include` prints. That is no valid HTTP, since gh has decoded the body.
func readReply(out string) reply {
	reader := textproto.NewReader(bufio.NewReader(strings.NewReader(out)))
	_, _ = reader.ReadLine()
	header, _ := reader.ReadMIMEHeader() // what is missing shows as an empty body
	body, _ := io.ReadAll(reader.R)
	return reply{http.Header(header), body}
}

// decode reads a reply. One that is empty or cut short is an outage, and never an empty list.
func decode[T any](body []byte) (T, error) {
	var value *T
	if err := json.Unmarshal(body, &value); err != nil || value == nil {
		return *new(T), &setback{cause: "the reply was empty or damaged"}
	}
	return *value, nil
}
