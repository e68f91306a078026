apiVersion: v2
name: carteiro
description: Self-hosted webhook delivery, on your own Postgres and RabbitMQ.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
keywords: [webhooks, postgres, rabbitmq]
