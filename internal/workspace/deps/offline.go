package deps

import (
	"context"
	"slices"
)

// This file keeps the setup command, which has the network, away from what a worker wrote.

// Offline is how Setup runs on a worker's files.
type Offline struct {
	// Run is [Spec.Run] without the network. If it is nil, workers have the network anyway.
	Run func(ctx context.Context, dir, command string) (failure string, err error)
	// Approve asks the user whether Setup may have the network there.
	Approve func(ctx context.Context) bool
}

// WithoutChanges calls run while a checkout has the user's own files, and then gives it the workers' again.
// read is false only if run is known to have looked at nothing that they changed.
type WithoutChanges func(ctx context.Context, run func() error) (read bool, err error)

const offlineNote = "\nSetup ran without the network, since it uses files that a worker has changed."

// installOnChanges is install for a checkout with workers' changes. The setup command downloads with the
// user's files in place. It runs again, without the network, only if the changes bear on what it makes.
func (s *slot) installOnChanges(ctx context.Context, key string) (failure string, err error) {
	if s.stamp.Downloaded == key { // the last tree was built from the same downloads
		failure, err = s.installOffline(ctx)
		if failure == "" || err != nil {
			return failure, err
		}
		s.stamp.Downloaded = ""
	}

	var usersManifests string
	read, err := s.WithoutChanges(ctx, func() (err error) {
		usersManifests = s.manifests.digest(s.Top, nil)
		failure, err = s.spec.Run(ctx, s.dir(), s.spec.Setup)
		return err
	})
	if err != nil {
		return "", err
	}
	products, err := s.products(ctx, key)
	if err != nil {
		return "", err
	}
	installationIsEnough := s.installs != nil && s.Installation.Key != ""
	newPackages := usersManifests != s.manifests.digest(s.Top, nil) && !installationIsEnough
	outdated := read && (failure != "" || len(products) > 0)
	if !newPackages && !outdated {
		if failure != "" {
			return failure, nil
		}
		return s.runInstallation(ctx)
	}

	if err := s.remove(slices.DeleteFunc(products, s.isCopied)...); err != nil {
		return "", err
	}
	failure, err = s.installOffline(ctx)
	switch {
	case err != nil:
		return "", err
	case failure == "":
		s.stamp.Downloaded = key
		return "", nil
	case s.spec.Offline.Approve(ctx):
		return s.spec.Run(ctx, s.dir(), s.spec.Setup)
	}
	return failure + offlineNote, nil
}

func (s *slot) installOffline(ctx context.Context) (failure string, err error) {
	failure, err = s.runInstallation(ctx)
	if failure != "" || err != nil {
		return failure, err
	}
	return s.spec.Offline.Run(ctx, s.dir(), s.spec.Setup)
}

// products returns what the setup with key has just built, as opposed to installed.
func (s *slot) products(ctx context.Context, key string) ([]string, error) {
	names, err := s.leftovers(ctx)
	for name, was := range s.stamp.Copies {
		if fingerprint(join(s.Top, name)) != was.Fingerprint {
			names = append(names, name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return isBytecode(name) || s.describe(name, key).Tree == "" }), err
}
