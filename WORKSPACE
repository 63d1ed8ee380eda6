workspace(name = "faux")

load("//third_party:repositories.bzl", "faux_repositories")

faux_repositories()
