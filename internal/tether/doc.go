// Package tether starts servers that cannot outlive muster.
package tether
