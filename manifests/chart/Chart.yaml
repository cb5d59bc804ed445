apiVersion: v2
name: scoped-vpa
description: A drop-in Vertical Pod Autoscaler that sizes pods per node, instance type or ordinal
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [autoscaling, daemonset, vpa]
