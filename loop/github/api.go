package github

import (
	"bufio"
	"bytes"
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
	// host is the host name of the repository's web pages, such as github.com. name is OWNER/NAME.
	host, name string
}

// Repo returns the repository that gh chooses for the project. For a fork, gh chooses the repository that it was forked
// from.
func (c Client) Repo(ctx context.Context) (Repo, error) {
	var found struct{ URL string }
	err := c.patiently(ctx, func() error {
		out, err := c.run(ctx, "", "repo", "view", "--json=url")
		if err != nil {
			return err
		}
		return decode([]byte(out), &found)
	})
	if err != nil {
		return Repo{}, err
	}
	return c.At(found.URL)
}

// At returns the repository that a URL on GitHub belongs to. The URL may be that of any page in the repository, such as
// a pull request.
func (c Client) At(address string) (Repo, error) {
	page, err := url.Parse(address)
	if err != nil || strings.Count(page.Path, "/") < 2 {
		return Repo{}, loop.Errorf("gh gave %q, which is no address on GitHub", loop.Headline(address))
	}
	return Repo{c, page.Host, strings.Join(strings.Split(page.Path, "/")[1:3], "/")}, nil
}

// path returns the path of one of the repository's resources in the REST API.
func (r Repo) path(resource string) string { return "repos/" + r.name + "/" + resource }

// reply is GitHub's answer to one request.
type reply struct {
	header http.Header
	body   []byte
}

// send makes one request to GitHub's API, and does not retry it. Unless payload is nil, it is sent as the JSON body.
// The flags are passed to `gh api`.
func (r Repo) send(ctx context.Context, method, path string, payload any, flags ...string) (reply, error) {
	args := append([]string{"api", "--include", "--hostname=" + r.host, "--method=" + method, path}, flags...)
	var input []byte
	if payload != nil {
		// Encoding cannot fail, because every payload is a plain struct.
		input, _ = json.Marshal(payload)
		args = append(args, "--input=-")
	}
	out, err := r.client.run(ctx, string(input), args...)
	answer := readReply(out)
	if met, ok := errors.AsType[*setback](err); ok {
		met.wait = askedWait(answer.header)
	}
	return answer, err
}

// readReply splits the output of `gh api --include` into its header and its body. The output is not valid HTTP, because
// gh has already decoded the body.
func readReply(out string) reply {
	reader := textproto.NewReader(bufio.NewReader(strings.NewReader(out)))
	_, _ = reader.ReadLine()
	// The error is ignored, because a damaged header leaves the body empty, and [decode] reports an empty body.
	header, _ := reader.ReadMIMEHeader()
	body, _ := io.ReadAll(reader.R)
	return reply{http.Header(header), body}
}

// errNoSense is the error that [decode] returns for a reply that is empty or cut short. The error is treated as an
// outage, so that such a reply is not mistaken for an empty list.
var errNoSense = &setback{cause: "the reply was empty or damaged"}

// decode reads a reply into the value that target points to.
func decode(body []byte, target any) error {
	if json.Unmarshal(body, target) != nil || string(bytes.TrimSpace(body)) == "null" {
		return errNoSense
	}
	return nil
}

// get decodes a resource of the REST API into target, and tries again after a temporary failure. It returns the URL of
// the resource's next page, or "" if there is none.
func (r Repo) get(ctx context.Context, path string, target any) (next string, err error) {
	err = r.client.patiently(ctx, func() error {
		answer, err := r.send(ctx, http.MethodGet, path, nil)
		if err != nil {
			return err
		}
		next = nextPage(answer.header)
		return decode(answer.body, target)
	})
	return next, err
}

// nextPage returns the address of the next page from the Link header, or "" if there is none.
func nextPage(header http.Header) string {
	for link := range strings.SplitSeq(header.Get("Link"), ",") {
		if address, isNext := strings.CutSuffix(link, `; rel="next"`); isNext {
			return strings.Trim(address, " <>")
		}
	}
	return ""
}
