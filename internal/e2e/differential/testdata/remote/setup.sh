echo script >> log
