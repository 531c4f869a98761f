// Package subprocess starts servers that cannot outlive muster.
package subprocess
