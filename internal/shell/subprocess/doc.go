// Package subprocess starts processes that cannot outlive muster.
package subprocess
