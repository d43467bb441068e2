#!/bin/bash
# Prints the page without its data: page.html, with the style, the libraries and the code filled in.
set -euo pipefail
cd "$(dirname "$0")"

libraries=(/usr/share/nodejs/d3-hierarchy/dist/d3-hierarchy.min.js
	/usr/share/javascript/chart.js/chart.min.js)
licences=(/usr/share/doc/{node-d3-hierarchy,libjs-chart.js}/copyright)

style=$(cat style.css)
script=$(awk 1 "${libraries[@]}" ./*.js)
notices=$(sed 's/&/\&amp;/g; s/</\&lt;/g' "${licences[@]}")

# The policy lets only this style and this script take effect.
digest() {
	printf %s "$1" | sha256sum | cut -d' ' -f1 | tr a-f A-F | basenc --base16 -d | base64
}

while IFS= read -r line; do
	case $line in
	@STYLE@) printf '<style>%s</style>\n' "$style" ;;
	@SCRIPT@) printf '<script>%s</script>\n' "$script" ;;
	@LICENCES@) printf '%s\n' "$notices" ;;
	*@HASHES@*)
		echo "${line/@HASHES@/"script-src 'sha256-$(digest "$script")'; style-src 'sha256-$(digest "$style")'"}"
		;;
	*) echo "$line" ;;
	esac
done <page.html
