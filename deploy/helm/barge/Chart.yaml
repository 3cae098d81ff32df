apiVersion: v2
name: barge
description: Barge's five services, on a NATS server or cluster that runs beside them
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0" # for the sleep hook, since the image has no shell
