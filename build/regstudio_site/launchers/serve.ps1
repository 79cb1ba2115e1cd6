# Serves the files that files.txt lists, on 127.0.0.1. Written for Windows PowerShell 5.1 and later.
# It uses sockets, because HttpListener can need an administrator's permission.
$ErrorActionPreference = "Stop"
$site = [IO.Path]::Combine($PSScriptRoot, "..", "site")
$port = [int][IO.File]::ReadAllText([IO.Path]::Combine($PSScriptRoot, "port.txt")).Trim()
$address = "http://127.0.0.1:$port/"
$types = @{}
foreach ($line in [IO.File]::ReadAllLines([IO.Path]::Combine($PSScriptRoot, "files.txt"))) {
    $name, $type = $line -split "`t"
    $types[$name] = $type
}

function Send-Answer($client) {
    $client.ReceiveTimeout = 5000
    $client.SendTimeout = 30000
    $stream = $client.GetStream()
    $reader = [IO.StreamReader]::new($stream)
    if (-not ($reader.ReadLine() -match '^GET (/[^ ?]*)')) { return }
    $path = ($Matches[1] -replace '/$', '/index.html').Substring(1)
    while ($reader.ReadLine()) { }
    $head = "HTTP/1.0 404 Not Found`r`n`r`n"
    $body = [byte[]]::new(0)
    if ($types.ContainsKey($path)) {
        $body = [IO.File]::ReadAllBytes([IO.Path]::Combine($site, $path))
        $head = "HTTP/1.0 200 OK`r`nContent-Type: $($types[$path])`r`nCache-Control: no-cache`r`n" +
            "Content-Length: $($body.Length)`r`n`r`n"
    }
    $stream.Write([Text.Encoding]::ASCII.GetBytes($head), 0, $head.Length)
    $stream.Write($body, 0, $body.Length)
}

$server = [Net.Sockets.TcpListener]::new([Net.IPAddress]::Loopback, $port)
try { $server.Start() } catch {
    Write-Host "Port $port is in use. If the studio is running already, open $address"
    Write-Host "Otherwise close the program that uses the port, and start again."
    exit 1
}
Write-Host "Regression Studio is at $address (closing this window stops it)"
try { Start-Process $address } catch { Write-Host "Open that address in your browser." }

# Browsers open connections that they never use, so only those with a request are read.
$waiting = [Collections.ArrayList]::new()
while ($true) {
    while ($server.Pending()) { [void]$waiting.Add($server.AcceptTcpClient()) }
    $asking = @($waiting | Where-Object { $_.Client.Poll(0, "SelectRead") })
    foreach ($client in $asking) {
        try { Send-Answer $client } catch { }  # closing a tab cuts downloads short
        $client.Close()
        $waiting.Remove($client)
    }
    if (-not $asking) { Start-Sleep -Milliseconds 20 }
}
