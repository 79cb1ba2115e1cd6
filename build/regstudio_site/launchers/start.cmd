@echo off
rem Serves the studio to this computer alone, and opens it in the browser.
if not exist "%~dp0launcher\serve.ps1" (
  echo Unpack the whole zip first: right-click it and choose Extract All.
  pause
  exit /b 1
)
powershell -NoProfile -ExecutionPolicy Bypass -File "%~dp0launcher\serve.ps1"
if errorlevel 1 pause
