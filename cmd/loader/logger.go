package main

import (
	"io"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"loader/internal/config"
)

func newLogger(settings config.Log, w io.Writer) *zap.Logger {
	encoderConfig := zap.NewProductionEncoderConfig()
	encoderConfig.EncodeTime = zapcore.ISO8601TimeEncoder
	encoderConfig.EncodeDuration = zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(encoderConfig)
	if settings.Format == config.LogText {
		encoder = zapcore.NewConsoleEncoder(encoderConfig)
	}
	level, _ := zapcore.ParseLevel(settings.Level) // The setting accepts only valid levels.
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(w)), level))
}
