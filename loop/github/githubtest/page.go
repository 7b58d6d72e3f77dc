package githubtest

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
)

// pageSize is the most items that GitHub returns in one page of a list.
const pageSize = 100

// connection returns one page of the nodes as a GraphQL connection. The page begins at the cursor `after`.
func connection(nodes []object, after string) object {
	start, _ := strconv.Atoi(after)
	end := min(start+pageSize, len(nodes))
	return object{
		"totalCount": len(nodes), "nodes": append([]object{}, nodes[start:end]...),
		"pageInfo": object{"hasNextPage": end < len(nodes), "endCursor": strconv.Itoa(end)},
	}
}

// paged returns the page of `list` that a request to the REST API asks for. It also returns the Link header that points
// to the next page, or "" if this is the last page.
func paged(r *http.Request, list []object) (page []object, link string) {
	query := r.URL.Query()
	number, _ := strconv.Atoi(cmp.Or(query.Get("page"), "1"))
	size, _ := strconv.Atoi(cmp.Or(query.Get("per_page"), "30"))
	size = min(size, pageSize)
	start, end := min((number-1)*size, len(list)), min(number*size, len(list))
	if end < len(list) {
		query.Set("page", strconv.Itoa(number+1))
		link = fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.EscapedPath(), query.Encode())
	}
	return append([]object{}, list[start:end]...), link
}
