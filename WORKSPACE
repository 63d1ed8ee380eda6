workspace(name = "faux")

load("//third_party:cuda.bzl", "cuda_toolkit")
load("//third_party:repositories.bzl", "faux_repositories")

faux_repositories()

cuda_toolkit(name = "cuda")
