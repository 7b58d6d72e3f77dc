package githubtest

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
)

// variables holds the variables of all the GraphQL operations that the mock knows.
type variables struct {
	Owner, Name, Repo       string
	HeadBranch, HeadRefName string
	State, States           []string
	Label, After, EndCursor string
	Number                  int
	Input                   pullInput
}

// graphQL answers a GraphQL request. It chooses the answer by the operation's name, and does not read which fields are
// asked for.
func (s *Server) graphQL(r *http.Request) reply {
	var request struct {
		Query     string
		Variables variables
	}
	read(r, &request)
	v := request.Variables
	data := func(field string, value object) reply { return ok(object{"data": object{field: value}}) }
	operation := regexp.MustCompile(`(?:query|mutation) (\w+)|$`).FindStringSubmatch(request.Query)[1]
	switch operation {
	case "RepositoryInfo":
		return data("repository", s.repositoryNode(v.Owner+"/"+v.Name))
	case "PullRequestList", "PullRequestForBranch":
		nodes := s.pullNodes(cmp.Or(v.HeadBranch, v.HeadRefName), slices.Concat(v.State, v.States), loginOf(r))
		found := connection(nodes, v.EndCursor)
		return data("repository", object{"pullRequests": found, "defaultBranchRef": s.defaultRef(Project)})
	case "OpenPulls":
		nodes := s.pullNodes("", []string{"OPEN"}, loginOf(r))
		return data("repository", object{"found": connection(nodes, v.After)})
	case "Labelled":
		return data("repository", object{"found": connection(s.issueNodes(v.Label, loginOf(r)), v.After)})
	case "Issue":
		if v.Number > len(s.issues) || s.issues[v.Number-1].pull != nil {
			message := fmt.Sprintf("Could not resolve to an Issue with the number of %d.", v.Number)
			return graphQLError("NOT_FOUND", message)
		}
		return data("repository", object{"found": s.issueNode(s.issues[v.Number-1], loginOf(r), v.After)})
	case "Threads":
		threads := connection(threadNodes(s.issues[v.Number-1], loginOf(r)), v.After)
		return data("repository", object{"found": object{"reviewThreads": threads}})
	case "PullRequestCreate":
		created, err := s.createPull(loginOf(r), v.Input)
		if err != nil {
			return graphQLError("UNPROCESSABLE", err.Error())
		}
		return data("createPullRequest", object{"pullRequest": s.pullNode(created, loginOf(r))})
	default:
		return graphQLError("NOT_FOUND", "The mock has no operation "+operation)
	}
}

func graphQLError(kind, message string) reply {
	return ok(object{"errors": []object{{"type": kind, "message": message}}})
}

func (s *Server) defaultRef(name string) object {
	return object{"name": s.git(name, "symbolic-ref", "--short", "HEAD")}
}

func (s *Server) repositoryNode(name string) object {
	return object{
		"id": "R_" + name, "name": path.Base(name), "owner": object{"login": path.Dir(name)},
		"url": "http://" + Host + "/" + name, "viewerPermission": "READ", "defaultBranchRef": s.defaultRef(name),
	}
}

// pullNodes returns pull requests as GraphQL objects, the newest first. If `states` is not empty, it returns only the
// pull requests in one of those states. If `head` is not empty, it returns only those of that branch.
func (s *Server) pullNodes(head string, states []string, viewer string) []object {
	nodes := []object{}
	for _, i := range slices.Backward(s.issues) {
		isWanted := len(states) == 0 || slices.Contains(states, i.graphState())
		if i.pull != nil && isWanted && (head == "" || i.pull.head == head) {
			nodes = append(nodes, s.pullNode(i, viewer))
		}
	}
	return nodes
}
