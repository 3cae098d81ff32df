package main

func init() {
	registerWorkloads(
		workload{
			name:              "100k",
			description:       "100,000 rows on an instant upstream",
			supportsAnyServer: true,
			run:               measureThroughput(100_000),
		},
		workload{
			name:              "1m",
			description:       "1,000,000 rows on an instant upstream",
			supportsAnyServer: true,
			isLarge:           true,
			run:               measureThroughput(1_000_000),
		},
		workload{
			name: "1gb", description: "upload, run and download 1 GB of rows (the driver takes 4 GB)",
			supportsAnyServer: true, isLarge: true, run: measureThroughput(1_000_000_000/rowBytes + 1),
		},
	)
}
