apiVersion: v2
name: fairtrial
description: One fairtrial run, on a Ray cluster whose sandboxes are pods
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.29.0-0"
