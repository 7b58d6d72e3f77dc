package githubtest

import (
	"net/http"
	"strings"
)

// association returns the authorAssociation that GitHub would show for a login. The mock's collaborators are the logins
// "author", "reviewer" and "member". The membership of "member" is private, so it does not show here. A login that ends
// in "bot" is a bot, and any other login is an outsider.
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
