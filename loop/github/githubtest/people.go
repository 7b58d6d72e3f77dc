package githubtest

import (
	"net/http"
	"strings"
)

// association is what an issue or a comment says of its author. The collaborators are "author", "reviewer", and
// "member", whose membership is private. A login that ends in "bot" is a bot's, and any other is an outsider's.
func association(login string) string {
	if login == "author" || login == "reviewer" {
		return "COLLABORATOR"
	}
	return "NONE"
}

func actor(login string) object {
	if strings.HasSuffix(login, "bot") {
		return object{"login": login, "__typename": "Bot"}
	}
	return object{"login": login, "__typename": "User"}
}

func permission(r *http.Request) reply {
	role := "read"
	if login := r.PathValue("login"); association(login) != "NONE" || login == "member" {
		role = "write"
	}
	return ok(object{"permission": role, "role_name": role, "user": nil})
}
