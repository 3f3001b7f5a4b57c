package verdict

import "github.com/jobcrash/jobcrash/internal/base/lists"

// Rules returns the names of the rules.
func Rules() []string { return lists.Map(rules(), func(r rule) string { return r.name }) }
