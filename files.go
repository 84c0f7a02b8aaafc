package corbel

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// citeOrigins replaces each place in a generated file that text mentions with its origin.
func (r *run) citeOrigins(text string) string {
	for name, file := range r.opts.Files {
		if file.Origin == nil || !strings.Contains(text, name) {
			continue
		}
		// A place is spelt as an hcl.Range is, or as "NAME line N".
		place := regexp.MustCompile(`(^|[\s(])` + regexp.QuoteMeta(strings.ToValidUTF8(name, "")) + `(?::| line )(\d+)(?:,\d+-\d+(?:,\d+)?)?`)
		text = place.ReplaceAllStringFunc(text, func(mention string) string {
			parts := place.FindStringSubmatch(mention)
			line, _ := strconv.Atoi(parts[2])
			if from, line := file.Origin(line); from != "" {
				return fmt.Sprintf("%s%s:%d", parts[1], from, line)
			}
			return mention
		})
	}
	return text
}

const misplacedAdvice = "Every file in Options.Files is read as configuration, whatever its name. " +
	"Put a variables file, a rule file or a template in Options.Dir or Options.FS."

// isMisplaced reports whether name is in Options.Files, and looks like something other than configuration.
func (r *run) isMisplaced(name string) bool {
	_, given := r.opts.Files[name]
	return given && !slices.Contains([]string{"", ".tf", ".tofu"}, path.Ext(strings.TrimSuffix(name, ".json")))
}
