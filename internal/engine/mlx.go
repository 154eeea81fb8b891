package engine

func init() {
	register(&Engine{
		// It lists its whole download cache, without owners, and loads whichever model a request names.
		Name: "mlx-lm", ListsLike: func(owners []string) bool { return len(owners) > 1 && owners[0] == "" },
		DefaultModel: "default_model", AnyModel: true, Chunk: Token,
		MetricsHint: "it reports nothing about speculation",
	})
}
