// Package devcontainer turns a project's devcontainer.json and Compose files, or the
// embedded default, into what a container engine needs. It calls no engine and
// runs no command. Its caller takes these steps:
//
//  1. [Load] the [Definition]. If a container with the same Hash exists, use it.
//  2. Have the user approve the definition's [Requests], and run its Initialize commands.
//  3. Pull its Image or run its [Build], and inspect the result.
//  4. [Definition.Resolve] that image into a [Container], and have its Requests approved.
//  5. Build the container's Layer, create the container, start its Services, [Container.Probe] it and run its Steps.
//
// The project, its image and its Features are not trusted: whatever they ask of
// the host appears as a [Request].
package devcontainer
